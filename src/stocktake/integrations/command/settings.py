"""The options of a mirror that a command prints."""

from pydantic import field_validator

from stocktake.config.values import Interval, Section
from stocktake.integrations.payload import PayloadFilter


class CommandSettings(Section):
    command: tuple[str, ...]
    timeout: Interval | None = None
    filter: PayloadFilter | None = None

    @field_validator("command", mode="before")
    @classmethod
    def _is_a_program_with_arguments(cls, words: object) -> object:
        is_text = isinstance(words, list | tuple) and all(type(word) is str and "\0" not in word for word in words)
        if not (is_text and isinstance(words, list | tuple) and words and words[0]):
            raise ValueError('must be a program and its arguments, such as ["./export", "--all"]; no shell is used')
        return words
