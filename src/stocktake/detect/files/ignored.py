"""The files in a root that are never stray: those that `ignore` names, markers, and what operating systems leave."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from stocktake.core.errors import Unreadable
from stocktake.core.packing import batches
from stocktake.core.paths import base_name, folder_of
from stocktake.files.rules import FileRule
from stocktake.files.wildcards import ANY_FOLDERS, Patterns
from stocktake.integrations.file_store import QUARANTINE_FOLDER

_FILES = (".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep")
_STARTS = ("._", ".nfs")  # macOS keeps a file's attributes in the first, and NFS a deleted file that is still open
_FOLDERS = ("@eaDir", "lost+found", QUARANTINE_FOLDER)
_SYSTEM_NAMES = (*_FILES, *_STARTS, *_FOLDERS)
_SYSTEM_FILE = re.compile(
    "|".join(
        [rf"/{re.escape(name)}\Z" for name in _FILES]
        + [rf"/{re.escape(start)}[^/]*\Z" for start in _STARTS]
        + [f"/{re.escape(name)}/" for name in _FOLDERS]
    )
)
_HARMLESS_STARS = 2  # each further one can multiply the time of a match by the length of the name
_FIRST_SECONDS = 2.0
_SECONDS_FOR_EACH_NAME = 0.0005  # a hundred times what an ordinary pattern takes


def is_system_file(path: str) -> bool:
    """Whether a file is ignored in every root."""
    return _SYSTEM_FILE.search(f"/{path}") is not None


def own_matches(patterns: Patterns, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each pattern with each path that fits it. A system's file is a row's own only if the row spells its name."""
    for matches in batches(patterns.matching(paths), 5000):
        joined = "\0".join(map(itemgetter(1), matches))
        if not any(name in joined for name in _SYSTEM_NAMES):
            yield from matches
            continue
        for pattern, path in matches:
            is_spelled = is_system_file(base_name(pattern).rpartition(ANY_FOLDERS)[2])
            if not is_system_file(folder_of(path) if is_spelled else path):
                yield pattern, path


class Ignored:
    """`rules` are those of the root at `location`, and of the roots above and below it."""

    def __init__(self, location: str, rules: Sequence[FileRule]) -> None:
        self._location, self._rules = location, rules
        self._markers = set()
        for rule in rules:
            if rule.settings.marker:
                address = rule.store.location + rule.settings.marker.removeprefix("./")
                self._markers.add(address.removeprefix(location))

    @cached_property
    def _specs(self) -> list[tuple[str, Any]]:
        lists = dict.fromkeys((rule.store.location, rule.settings.ignore) for rule in self._rules)
        return [(location, compile_globs(lines)) for location, lines in lists if lines]

    def __contains__(self, path: str) -> bool:
        """For a file, or for a folder written with a closing slash."""
        if is_system_file(path) or path in self._markers:
            return True
        address = self._location + path
        return any(address.startswith(top) and spec.match_file(address[len(top) :]) for top, spec in self._specs)

    def among(self, paths: Collection[str]) -> set[str]:
        """The same for many files. Searches that run at C speed pick the few that are worth asking about."""
        joined = "\0".join(paths)
        present = [name for name in (*_SYSTEM_NAMES, *self._markers) if name in joined]
        likely = {path for name in present for path in paths if name in path}
        for location, spec in self._specs:
            if location != self._location:
                likely.update(paths)
                break
            for pattern in spec.patterns:
                if pattern.regex:
                    likely.update(filter(pattern.regex.search, paths))
        return set(filter(self.__contains__, likely))


def compile_globs(lines: Sequence[str]) -> Any:
    """Lines in the syntax of `ignore`, as an object whose `match_file` tells whether they name a path."""
    from pathspec import GitIgnoreSpec

    spec: Any = GitIgnoreSpec.from_lines(lines, backend="simple")
    for each in spec.patterns:
        if each.regex and each.pattern.replace("**", "*").count("*") > _HARMLESS_STARS:
            each.regex = TimedPattern(each.regex.pattern, f"the `ignore` pattern {each.pattern!r}")
    return spec


class TimedPattern:
    """A configured regular expression may take hours on one name. This one has a budget, which grows with each."""

    def __init__(self, pattern: str, description: str) -> None:
        import regex

        self._compiled = regex.compile(pattern)
        self._description = description
        self._seconds_left = _FIRST_SECONDS

    def search(self, name: str) -> Any:
        # The thread's own time, because other checks and a busy machine must not use the budget up.
        started = time.thread_time()
        try:
            found = self._compiled.search(name, timeout=_FIRST_SECONDS)
            self._seconds_left += _SECONDS_FOR_EACH_NAME - (time.thread_time() - started)
        except TimeoutError:
            found, self._seconds_left = None, -1
        if self._seconds_left < 0:
            raise Unreadable(f"{self._description} takes too long on names such as {name[:80]!r}; simplify it")
        return found
