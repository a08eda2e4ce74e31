"""The rules, over the little of an expression that they need. Each language translates its syntax into these terms."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Union

_WAIVER = re.compile(r"stocktake-allow\b:?(.*)")


class Waiver(IntEnum):
    """What a comment says. Only a waiver with a reason excuses a fault."""

    ABSENT = 0
    WITHOUT_REASON = 1
    WITH_REASON = 2

    @property
    def remark(self) -> str:
        """What is added to the detail of a fault that stands."""
        return " (its waiver gives no reason)" if self is Waiver.WITHOUT_REASON else ""


@dataclass(frozen=True)
class Stored:
    name: str


@dataclass(frozen=True)
class Number:
    written: str
    size: float


@dataclass(frozen=True)
class StringLiteral:
    """A string that is no number. Beside it, + joins and % formats."""


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    left: "Term"
    right: "Term"


@dataclass(frozen=True)
class Either:
    """The branches of a condition, or a value and its fallbacks."""

    options: tuple["Term", ...]


Term = Union[Stored, Number, StringLiteral, Arithmetic, Either, None]  # noqa: UP007 - None is any other expression


def literal(written: str) -> Number | StringLiteral:
    """A number as any of the languages writes it, or a string, which may hold one."""
    digits = written.replace("_", "").removesuffix("n")
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", digits):
        return Number(written, abs(float(digits)))
    if re.fullmatch(r"0([xX][0-9a-fA-F]{1,32}|[oO][0-7]{1,32}|[bB][01]{1,64})", digits):
        return Number(written, int(digits, 0))
    return StringLiteral()


def negated(term: Term) -> Term:
    return Number(f"-{term.written}", term.size) if isinstance(term, Number) else term


def code_fault(code: str) -> str:
    return f"'{code[:40]}' is shaped like a catalog code"


def given_fault(target: Term, value: Term) -> str | None:
    """A stored count gets a literal."""
    if isinstance(target, Stored) and (number := _invented(value)):
        return f"{target.name} is given the literal {number.written[:20]}"
    return None


def expression_fault(term: Term) -> str | None:
    """A figure is worked out from two stored counts, or a stored count falls back on a literal."""
    if isinstance(term, Either) and term.options:
        return given_fault(term.options[0], term)
    if not isinstance(term, Arithmetic):
        return None
    operands = list(_operands(term))
    names = list(dict.fromkeys(name for operand in operands for name in stored_in(operand)))
    if len(names) > 1 and StringLiteral() not in operands:
        return f"a figure is worked out from {' and '.join(names)}"
    return None


def stored_in(term: Term) -> list[str]:
    if isinstance(term, Either):
        return [name for option in term.options for name in stored_in(option)]
    return [term.name] if isinstance(term, Stored) else []


def first_stored(arguments: Iterable[Term]) -> Stored | None:
    """A sum, a bound or a rounding of a stored count is still that count. Its other arguments are given to nothing."""
    return next((Stored(name) for argument in arguments for name in stored_in(argument)), None)


def waiver(comment: str) -> Waiver:
    found = _WAIVER.search(comment)
    if found is None:
        return Waiver.ABSENT
    return Waiver.WITH_REASON if re.search(r"\w", found[1]) else Waiver.WITHOUT_REASON


def _invented(value: Term) -> Number | None:
    if isinstance(value, Number):
        return value if value.size else None
    if isinstance(value, Either):
        parts = list(value.options)
    elif isinstance(value, Arithmetic):
        parts = list(_operands(value))
        if StringLiteral() in parts or not (
            value.operator in ("+", "-") or all(isinstance(part, Number) for part in parts)
        ):
            return None
        # What is taken from a measured figure corrects it, as `len(lines) - 2` does for a heading.
        corrects = value.operator == "-" and not (isinstance(value.left, Number) or stored_in(value.left))
        parts = [value.left] if corrects else [value.left, value.right]
    else:
        return None
    # Here a 1 is how code counts (`n + 1`, `found ? 1 : 0`) or avoids dividing by zero.
    return next((number for part in parts if (number := _invented(part)) and number.size != 1), None)


def _operands(term: Arithmetic) -> Iterator[Term]:
    """Both sides, with a chain such as `sum + a - b` laid flat."""
    for side in (term.left, term.right):
        if isinstance(side, Arithmetic) and (side.operator in ("+", "-")) == (term.operator in ("+", "-")):
            yield from _operands(side)
        else:
            yield side
