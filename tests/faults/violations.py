"""The promises that a fault run holds Stocktake to."""

from enum import StrEnum

import pytest


class Broken(StrEnum):
    FALSE_FINDING = "false finding"
    FALSE_EFFECT = "false effect"
    FALSE_RESOLUTION = "false resolution"
    LOST_ISSUE = "lost issue"
    REPEATED_ISSUE = "repeated issue"
    LOST_EVENT = "lost event"
    FALSE_EVENT = "false event"
    EFFECT_TWICE = "effect twice"
    FALSE_RECORD = "false record of an effect"
    LOST_FILE = "lost file"
    LOST_ROW = "lost row"
    KEPT_FILE = "kept file"
    HALF_FILE = "half a file"
    HIDDEN_LAG = "hidden lag"
    HARMED_TABLE = "harmed adopted table"
    NO_RECOVERY = "no recovery"
    INTERNAL_ERROR = "internal error"


class Violation(Exception):
    def __init__(self, broken, detail):
        super().__init__(f"{broken}: {detail}")
        self.broken = broken


def require(holds, broken, detail):
    if not holds:
        raise Violation(broken, detail)


def caught(broken):
    """For the tests of the audits."""
    return pytest.raises(Violation, match=f"^{broken}: ")
