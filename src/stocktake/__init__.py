"""Stocktake checks that what a PostgreSQL database says exists really does."""

import os
from collections.abc import Sequence
from pathlib import Path

from stocktake.core.errors import StocktakeError
from stocktake.core.model import Finding, RegistryResult, Report, Selection

__all__ = ["Finding", "RegistryResult", "Report", "StocktakeError", "check"]


def check(
    config: str | os.PathLike[str] = "stocktake.toml",
    *,
    database_url: str | None = None,
    only: str | Sequence[str] = (),
) -> Report:
    """Detect mismatches, as `stocktake check` does, and write nothing.

    `database_url` stands in for STOCKTAKE_DATABASE_URL, and `only` names the registries or checks to run.
    A wrong configuration or an unreachable database raises `StocktakeError`. Any other source that cannot be
    read is a finding, `unverifiable`.
    """
    # Imported here, so that the command line pays only for what it runs.
    from stocktake.core.config.load import load_config
    from stocktake.core.config.urls import Urls
    from stocktake.runs.check import run_check

    urls = Urls.from_environment({**os.environ, **({"STOCKTAKE_DATABASE_URL": database_url} if database_url else {})})
    return run_check(load_config(Path(config), urls), Selection.only([only] if isinstance(only, str) else only))
