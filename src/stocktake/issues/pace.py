"""Spaces the scans of a costly registry, so that they take at most `scan.duty` of the time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from stocktake.config.settings import Config
from stocktake.model import RegistryOutline


def paced(config: Config, outlines: Sequence[RegistryOutline], costs: Mapping[str, timedelta]) -> list[RegistryOutline]:
    """The outlines, each with the `every` that is in force and the staleness that follows from it."""
    own = {outline.code: _pace(config, outline, costs.get(outline.code, timedelta())) for outline in outlines}
    # Scanning a rollup scans its leaves, so it must not come round more often than any of them.
    paces = (max(own[code] for code in (outline.code, *outline.leaves)) for outline in outlines)
    return [
        outline if pace == outline.every else replace(outline, every=pace, stale_after=config.scan.staleness(pace))
        for outline, pace in zip(outlines, paces, strict=True)
    ]


def _pace(config: Config, outline: RegistryOutline, cost: timedelta) -> timedelta:
    """A whole number of the schedule's intervals, because scans start only when the schedule comes round."""
    scan, settings = config.scan, config.registry.get(outline.code)
    if "every" in scan.given or (settings and settings.every):
        return outline.every
    intervals = math.ceil(cost / outline.every / scan.duty)
    if scan.stale_after:  # pacing must not set off the alarm that a person has asked for
        intervals = min(intervals, (scan.stale_after - cost) // outline.every - 1)
    return outline.every * max(intervals, 1)
