"""Gives freed memory back to the system."""

from stocktake.packing import release_freed_memory

__all__ = ["release_freed_memory"]
