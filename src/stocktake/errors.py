"""Failures that are told to the user in one message, each with its exit code."""

import importlib
from types import ModuleType


class StocktakeError(Exception):
    """Base class. The message names the cause and holds no secret."""

    exit_code = 2


class ConfigError(StocktakeError):
    """The configuration or the command line is wrong."""


class Refused(StocktakeError):
    """The request is well formed, and would break a rule."""


class NotFound(Refused):
    """The request names something that does not exist."""


class Unreadable(StocktakeError):
    """A source could not be read in full. A check that meets this reports `unverifiable`."""

    exit_code = 3


class Unreachable(Unreadable):
    """A database did not answer, or the connection to it broke."""


class StoreError(StocktakeError):
    """The store answered, and refused a statement."""

    exit_code = 3


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra ({module} is not installed). "
            f'In the Stocktake checkout, run: pip install ".[{extra}]"'
        ) from error
