"""Lets a typed record be read like the mapping that it replaces, until its callers have moved."""

from typing import Any


class AlsoAMapping(dict[str, Any]):
    def __post_init__(self) -> None:
        self.update(vars(self))
