"""The files in a root that are never stray: those that `ignore` names, markers, and what operating systems leave."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from stocktake.detect.files.timed_pattern import TimedPattern
from stocktake.integrations.file_store import QUARANTINE_FOLDER
from stocktake.references.rules import FileRule

_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"})
_FOLDERS = frozenset({"@eaDir", "lost+found", QUARANTINE_FOLDER})
_HARMLESS_STARS = 2  # each further one can multiply the time of a match by the length of the name
_LITTER = re.compile(
    "|".join([*(rf"/{re.escape(name)}\Z" for name in _FILES), *(f"/{re.escape(name)}/" for name in _FOLDERS)])
)


def is_litter(path: str) -> bool:
    """Whether a file is ignored in every root. No wildcard takes such a file for a row's own."""
    return _LITTER.search(f"/{path}") is not None


class Ignored:
    """`rules` are those of the root at `location`, and of the roots above and below it."""

    def __init__(self, location: str, rules: Sequence[FileRule]) -> None:
        self._location, self._rules = location, rules
        self._markers = {
            (rule.store.location + rule.settings.marker.removeprefix("./")).removeprefix(location)
            for rule in rules
            if rule.settings.marker
        }

    @cached_property
    def _specs(self) -> list[tuple[str, Any]]:
        lists = dict.fromkeys((rule.store.location, rule.settings.ignore) for rule in self._rules)
        return [(location, compile_globs(lines)) for location, lines in lists if lines]

    def __contains__(self, path: str) -> bool:
        """For a file, or for a folder written with a closing slash."""
        if is_litter(path) or path in self._markers:
            return True
        address = self._location + path
        return any(address.startswith(top) and spec.match_file(address[len(top) :]) for top, spec in self._specs)

    def among(self, paths: Collection[str]) -> set[str]:
        """The same for many files. Searches that run at C speed pick the few that are worth asking about."""
        joined = "\0".join(paths)
        present = [name for name in (*_FILES, *_FOLDERS, *self._markers) if name in joined]
        likely = {path for name in present for path in paths if name in path}
        for location, spec in self._specs:
            if location != self._location:
                likely.update(paths)
                break
            likely.update(*(filter(pattern.regex.search, paths) for pattern in spec.patterns if pattern.regex))
        return set(filter(self.__contains__, likely))


def compile_globs(lines: Sequence[str]) -> Any:
    from pathspec import GitIgnoreSpec

    spec: Any = GitIgnoreSpec.from_lines(lines, backend="simple")
    for each in spec.patterns:
        if each.regex and each.pattern.replace("**", "*").count("*") > _HARMLESS_STARS:
            each.regex = TimedPattern(each.regex.pattern, f"the `ignore` pattern {each.pattern!r}")
    return spec


_compiled = compile_globs
