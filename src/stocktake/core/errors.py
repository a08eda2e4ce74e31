"""Failures that are told to the user in one message, each with its exit code."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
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


class DeliveryFailed(StocktakeError):
    """A destination did not take a message. `retry_after` is how many seconds it asked us to wait."""

    exit_code = 3

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra ({module} is not installed). "
            'In the Stocktake checkout, run: uv tool install ".[s3,qdrant,code]" '
            f'(or, in a virtual environment: pip install ".[{extra}]")'
        ) from error


def describe_bug(error: Exception) -> str:
    """Only the type and the place, because the message of an unforeseen error may hold a secret."""
    import traceback

    if os.environ.get("STOCKTAKE_DEBUG"):
        traceback.print_exception(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{type(error).__name__} at {os.path.basename(place.filename)}:{place.lineno}"
    return f"internal error ({where}). Set STOCKTAKE_DEBUG=1 to see more."


class Outdated(Refused):
    """What the person saw is no longer so. The message gives the news."""


class AlreadyDone(Refused):
    """The same person has already made this decision, as a double click does. Nothing is wrong."""


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


@contextmanager
def unless_unreadable(note: Callable[[Unreadable], object] = lambda _: None) -> Iterator[None]:
    """Leaves the block at a table or a file that cannot be read. A database that does not answer still raises."""
    try:
        yield
    except Unreachable:
        raise
    except Unreadable as error:
        note(error)
