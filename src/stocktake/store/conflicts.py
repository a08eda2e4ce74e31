"""Refusals of a decision that was made about something which has changed since."""

from datetime import UTC, datetime

from stocktake.errors import Refused


class Outdated(Refused):
    """What the person saw is no longer so. The message gives the news."""


class AlreadyDone(Refused):
    """The same person has already made this decision, as a double click does. Nothing is wrong."""


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
