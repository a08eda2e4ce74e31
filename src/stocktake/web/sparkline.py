"""Draws a series as SVG paths."""

from collections.abc import Sequence
from typing import NamedTuple

_WIDTH, _HEIGHT = 100, 24
_MARGIN = 2


class Sparkline(NamedTuple):
    box: str
    line: str
    latest: str
    first: int
    last: int
    peak: int
    peak_age: int  # how many values came after its last occurrence


def draw(values: Sequence[int | None]) -> Sparkline | None:
    """Zero is always in range, so a small change looks small. An unmeasured value breaks the line.

    There is no axis, because it would read as a zero on the days that were not measured.
    """
    known = [value for value in values if value is not None]
    if not known:
        return None
    low, high = min(0, *known), max(0, *known)
    step, scale = _WIDTH / max(len(values) - 1, 1), (_HEIGHT - 2 * _MARGIN) / (high - low or 1)
    zero = _HEIGHT - _MARGIN + low * scale
    strokes, joined, point = [], False, ""
    for index, value in enumerate(values):
        if value is not None:
            point = f"{index * step:.1f} {zero - value * scale:.1f}"
            strokes.append(f"L{point}" if joined else f"M{point}h0")  # a stroke of no length shows as a dot
        joined = value is not None
    box, peak = f"0 0 {_WIDTH} {_HEIGHT}", max(known)
    return Sparkline(box, "".join(strokes), f"M{point}h0", known[0], known[-1], peak, values[::-1].index(peak))
