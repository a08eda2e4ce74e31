"""Reads stocktake.toml, and explains what is wrong with it."""

import os
import tomllib
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from stocktake.config.settings import Config
from stocktake.config.urls import Urls
from stocktake.config.values import Section
from stocktake.errors import ConfigError
from stocktake.text import suggestion

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

DEFAULT_PATH = Path("stocktake.toml")
MAX_BYTES = 4 * 2**20

_EXPECTED = {
    "model_type": "must be a section",
    "dict_type": "must be a section",
    "tuple_type": "must be a list (a list of sections takes [[double brackets]])",
    "string_type": "must be text in quotes",
    "missing": "is required",
}


def load_config(path: Path | None = None, urls: Urls | None = None, *, required: bool = True) -> Config:
    """Read a configuration. Without `required`, a missing default file gives the default settings."""
    urls = urls or Urls.from_environment()
    if path is None and not required and not os.path.lexists(DEFAULT_PATH):
        return Config.model_validate({}).located(Path.cwd(), urls)
    path = path or DEFAULT_PATH
    written = _read_toml(path)
    try:
        return Config.model_validate(written).located(path.absolute().parent, urls)
    except ValidationError as error:
        # An unknown option comes first: a misspelling also makes the right spelling look missing.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise ConfigError(f"{path}: {_explain(problems[0], written)}") from None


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


def _explain(problem: "ErrorDetails", written: Any) -> str:
    location = problem["loc"]
    option = _as_written(location, written)
    if problem["type"] == "extra_forbidden":
        return f"unknown option {option}.{suggestion(str(location[-1]), _options_at(location[:-1]))}"
    if problem["type"] in _EXPECTED:
        return f"{option} {_EXPECTED[problem['type']]}."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{option}{': ' if option else ''}{message}{'' if message.endswith(('.', '?')) else '.'}"


def _as_written(location: Sequence[str | int], written: Any) -> str:
    """An option's name. Where one section stands for a list of one, it has no number."""
    option = ""
    for part in location:
        if isinstance(part, str):
            option, written = f"{option}.{part}", written.get(part) if isinstance(written, dict) else None
        elif isinstance(written, list):
            option, written = f"{option}[{part + 1}]", written[part]
    return option.lstrip(".")


def _options_at(location: Sequence[str | int]) -> list[str]:
    """The options of the section that a validation error points into."""
    section: type[Section] = Config
    parts = iter(location)
    for part in parts:
        if isinstance(part, str):
            annotation = section.model_fields[part].annotation
            if typing.get_origin(annotation) is dict:
                next(parts)
            section = next(_sections_in(annotation))
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections_in(annotation: object) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections_in(argument)
