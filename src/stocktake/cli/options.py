"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stocktake.core.errors import ConfigError

if TYPE_CHECKING:
    from stocktake.core.config.settings import Config
    from stocktake.store.session import Store, Transaction

CONFIG_VARIABLE = "STOCKTAKE_CONFIG"


class Format(StrEnum):
    text = "text"
    json = "json"


def _person(_context: click.Context, _option: click.Parameter, name: str) -> str:
    if not name.strip():
        raise click.BadParameter("must name a person")
    return name.strip()


config_option = click.option(
    "--config",
    "-c",
    "config_file",
    type=click.Path(path_type=Path, readable=False),
    envvar=CONFIG_VARIABLE,
    metavar="FILE",
    help="Default: ./stocktake.toml.",
)
format_option = click.option(
    "--format", "form", type=click.Choice(Format), default=Format.text, help="How to print the result."
)
all_units_option = click.option("--all-units", is_flag=True, help="List every unit, not only the first 20.")
by_option = click.option("--by", required=True, metavar="NAME", callback=_person, help="Who decides this.")
issue_argument = click.argument("name", metavar="ISSUE", help="An issue's id or coalesce_key.")


def configuration(config_file: Path | None, *, required: bool = True) -> "Config":
    from stocktake.core.config.load import load_config

    config = load_config(config_file, required=required)
    if config.cleanup.auto or config.cleanup.call:  # the actions take long to import, and most commands need none
        from stocktake.cleanup.actions.table import require_known_actions

        require_known_actions(config)
    return config


def ready_store(config_file: Path | None, *, needs_registries: bool = False) -> "Store":
    """The store. A command that needs no registries can do without a configuration file."""
    from stocktake.store.migrate import open_store

    return open_store(configuration(config_file, required=needs_registries))


@contextmanager
def store_transaction(config_file: Path | None) -> Iterator["Transaction"]:
    with ready_store(config_file) as store, store.transaction() as transaction:
        yield transaction


def create_store_if_absent(config_file: Path | None) -> None:
    """For what people may settle before the first scan."""
    from stocktake.store.migrate import StoreAbsent, migrate

    try:
        ready_store(config_file).close()
    except StoreAbsent:
        migrate(configuration(config_file))


def duration(text: str, option: str) -> timedelta:
    from stocktake.core.config.values import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{option}: {error}.") from error
