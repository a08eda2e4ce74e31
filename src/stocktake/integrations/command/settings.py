"""The options of a mirror that a command prints."""

from typing import Annotated

from stocktake.config.section import Before, Section
from stocktake.config.values import Interval
from stocktake.integrations.payload import PayloadFilter


def _is_a_program_with_arguments(words: object) -> object:
    is_text = isinstance(words, list | tuple) and all(type(word) is str and "\0" not in word for word in words)
    if not (is_text and isinstance(words, list | tuple) and words and words[0]):
        raise ValueError('must be a program and its arguments, such as ["./export", "--all"]; no shell is used')
    return words


class CommandSettings(Section):
    command: Annotated[tuple[str, ...], Before(_is_a_program_with_arguments)]
    timeout: Interval | None = None
    filter: PayloadFilter | None = None
