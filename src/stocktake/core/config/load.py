"""Reads stocktake.toml, and explains what is wrong with it."""

import os
import tomllib
from pathlib import Path
from typing import Any

from stocktake.core.config.settings import Config
from stocktake.core.config.urls import Urls
from stocktake.core.errors import ConfigError

DEFAULT_PATH = Path("stocktake.toml")
MAX_BYTES = 4 * 2**20


def load_config(path: Path | None = None, urls: Urls | None = None, *, required: bool = True) -> Config:
    """Read a configuration. Without `required`, a missing default file gives the default settings."""
    urls = urls or Urls.from_environment()
    if path is None and not required and not os.path.lexists(DEFAULT_PATH):
        return Config().located(Path.cwd(), urls)
    path = path or DEFAULT_PATH
    written = _read_toml(path)
    try:
        return Config.read(written).located(path.absolute().parent, urls)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist. Run `stocktake init` to write it, or pass --config.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path} is not UTF-8 (line {line}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
