"""Older names."""

from stocktake.paths import stem_of

__all__ = ["stem_of"]
