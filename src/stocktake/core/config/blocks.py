"""Sections of a configuration that is being drafted, each with its reasons. `editing` spells them as TOML."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

Value = bool | int | str | Sequence["Value"] | Mapping[str, "Value"]


@dataclass
class Option:
    name: str
    value: Value
    why: str = ""
    active: bool = True


@dataclass
class Block:
    """A section. One that is not `active` is a guess, and is written commented out."""

    header: tuple[str, ...]
    options: list[Option] = field(default_factory=list)
    why: str = ""
    active: bool = True
    repeated: bool = False
    root: str | None = None  # the folder or bucket that it watches, which it need not name

    def set(self, name: str, value: Value | None, why: str = "", *, active: bool = True) -> Self:
        if value is not None:
            self.options = [option for option in self.options if option.name != name]
            self.options.append(Option(name, value, why, active))
        return self

    def without(self, *names: str) -> Self:
        """A copy."""
        return replace(self, options=[option for option in self.options if option.name not in names])

    def values(self) -> dict[str, Any]:
        """The options that are switched on, as a file would give them: with a list for each tuple."""
        return {option.name: json.loads(json.dumps(option.value)) for option in self.options if option.active}

    def strings(self, name: str) -> list[str]:
        """The value of an option that holds text or a list of texts."""
        value = next((option.value for option in self.options if option.name == name), ())
        if isinstance(value, str):
            return [value]
        return list(map(str, value)) if isinstance(value, Sequence) else []


def one_or_list(texts: Sequence[str]) -> Value | None:
    """The plainest value of an option that takes text or a list of texts."""
    return list(texts) if texts[1:] else next(iter(texts), None)
