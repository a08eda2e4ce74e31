"""Sorts stray files, or ghosts' keys, into groups of one shape, each with a glob that takes exactly its members.

A shape is a pattern of folders and an extension. It is found from the top down: at each level, the names that look like
ids, hashes or dates get a wildcard, which is narrowed until it fits no other name at that level.
"""

import os.path
import re
import shlex
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from stocktake.core.packing import Packed, batches
from stocktake.core.text import printable, rough_size
from stocktake.core.units import file_unit

MOST_GROUPS = 100  # in a finding
SCREENFUL = 12
_MOST_WORDS = 20  # more names of their own at one level, such as people's, are as good as ids
_MOST_LISTED_CHARACTERS = 5
_SHORTEST_HASH = 16
_LATEST_DATE = 253_402_214_400  # the end of the year 9999
_EXTENSION = re.compile(r"\.(?=[0-9]*[A-Za-z])[A-Za-z0-9]{1,10}\Z")
_ID = re.compile(r"(?=.*[0-9])([0-9A-Fa-f_.-]+|[0-9A-Za-z_=-]{20,})\Z")
_SHORT_HEX = re.compile(r"[0-9a-f]{1,4}\Z")
_WORD_BEFORE_A_NUMBER = re.compile(r"[^0-9]*(?=[0-9])")
_GLOB_PART = re.compile(r"\\.|\[[^]]*\]|.", re.DOTALL)
_WILDCARDS = {"*": "[^/\0]*", "?": "[^/\0]"}

Group = Mapping[str, Any]


class Member(NamedTuple):
    name: str  # a path or a key
    size: int | None = None
    modified: float | None = None
    is_abandoned: bool | None = None  # None where kinds are not told apart


class _Placed(NamedTuple):
    """A member on its way down."""

    rest: str  # of its path, below the current level
    name: str
    size: int
    modified: float
    is_abandoned: bool


def groups_of(members: Iterable[Member], referred: Iterable[str] = (), roots: Sequence[str] = ()) -> list[Group]:
    """The groups, largest first, for `evidence["groups"]`.

    `referred` are the names that rows refer to. `roots` are the folders with which names begin, if there are several.
    """
    entries, example = Packed(_Placed), Member("")
    for batch in batches(members, 5000):
        example = batch[0]
        entries.extend(
            (_as_matched(name), name, size or 0, modified or 0.0, bool(is_abandoned))
            for name, size, modified, is_abandoned in batch
        )
    tops = [_literal_path(_as_matched(root)) + "/" for root in roots]
    groups = [_describe(glob, own, example, tops) for glob, own in _shapes("", entries, tops)]
    groups.sort(key=lambda group: (-(group["bytes"] or 0), -group["count"], group["glob"]))
    _note_what_rows_refer_to(groups[:MOST_GROUPS], referred)
    return list(groups[:MOST_GROUPS])


def sentence(group: Group, noun: str = "file") -> str:
    """Such as `invoices/*.pdf: 8 unexplained, 1.2 MB; no row refers to any file like them`."""
    if group["abandoned"] is None:
        figures = [f"{group['count']:,} stray"]
    else:
        figures = [f"{group[kind]:,} {kind}" for kind in ("abandoned", "unexplained") if group[kind]]
    if group["bytes"] is not None:
        figures.append(rough_size(group["bytes"]))
    them = "it" if group["count"] == 1 else "them"
    rows = f"rows refer to other {noun}s" if group["rows_refer"] else f"no row refers to any {noun}"
    return f"{group['glob']}: {', '.join(figures)}; {rows} like {them}"


def command(group: Group, coalesce_key: str, action: str) -> str:
    """The command that makes a plan for one group."""
    issue, glob = shlex.quote(coalesce_key), shlex.quote(group["glob"])
    return f"stocktake plans propose {issue} --action {action} --match {glob} --by NAME"


def ignore_line(group: Group) -> str:
    """What keeps a group of files, in the rule of its root."""
    glob = group.get("glob_in_root", group["glob"])
    quoted = glob.replace("\\", "\\\\").replace('"', '\\"')
    return f'ignore = ["{quoted}"]'


def dates(group: Group) -> str:
    """When a group's files were last written; empty for keys."""
    if group["oldest"] is None:
        return ""
    first, last = group["oldest"][:10], group["newest"][:10]
    return first if first == last else f"{first} to {last}"


def lines(groups: Sequence[Group], coalesce_key: str, action: str, most: int = SCREENFUL) -> list[str]:
    """The largest groups for a terminal, each with the command that takes it and, for files, the line that keeps it."""
    said, are_files = [], action != "delete_points"
    for group in groups[:most]:
        said.append(sentence(group, "file" if are_files else "key"))
        said.append("  " + ", ".join(filter(None, (f"such as {printable(group['example'])}", dates(group)))))
        said.append(f"  take: {command(group, coalesce_key, action)}")
        if are_files:
            said.append(f"  keep: {ignore_line(group)}")
    if len(groups) > most:
        said.append(f"and smaller groups, which `--format json` lists, up to {MOST_GROUPS} in all")
    return said


def _as_matched(name: str) -> str:
    """The part of a name that a glob is held against."""
    if name.startswith("/"):
        return name[1:].rstrip("/")
    return name.removeprefix("./").rstrip("/")


def _shapes(start: str, entries: Packed[_Placed], tops: Sequence[str]) -> Iterator[tuple[str, Packed[_Placed]]]:
    """Each glob with its entries. `start` is the glob of the folders above them."""
    waiting = [(start, entries)]
    while waiting:
        start, entries = waiting.pop()
        level = _Level(start, entries.column("rest"), tops)
        branches: defaultdict[str, Packed[_Placed]] = defaultdict(lambda: Packed(_Placed))
        for batch in batches(entries.drain(), 5000):
            by_glob = defaultdict(list)
            for entry in batch:
                glob, rest = level.step(entry.rest)
                by_glob[glob].append((rest, *entry[1:]))
            for glob, own in by_glob.items():
                branches[glob].extend(own)
        for glob, branch in branches.items():
            if glob.endswith("/"):
                waiting.append((start + glob, branch))
            else:
                yield start + glob, branch


class _Level:
    """The names at one level of one pattern of folders, and the glob of each."""

    def __init__(self, start: str, paths: Sequence[str], tops: Sequence[str]) -> None:
        folders, extensions = set(), Counter[str]()
        for path in paths:
            name, slash, _ = path.partition("/")
            if slash:
                folders.add(name)
            else:
                extensions[_extension(name)] += 1
        # A glob that fits a folder takes all that is in it, so `*.pdf` will not do beside a folder `a.pdf`.
        common = {extension for extension, _ in extensions.most_common(_MOST_WORDS)}
        self._extensions = common - {""} - set(map(_extension, folders))
        self._files: dict[str, str] = {}
        if extensions.keys() - self._extensions:
            files = {path for path in paths if "/" not in path}
            others = {name for name in files if _extension(name) not in self._extensions}
            self._files = _globs_of_files(others, files | folders, common)
        roots = {name for name in folders if any(top.startswith(f"{start}{_literal(name)}/") for top in tops)}
        # No glob can tell a file from a folder of the same name, so they make one group.
        self._folders = _globs(_families(folders - roots - {"", *self._files}), folders, are_folders=True)

    def step(self, path: str) -> tuple[str, str]:
        """The glob of a path's first name, with a slash if that is a folder, and the rest of the path."""
        name, slash, rest = path.partition("/")
        if name in self._files:
            return self._files[name], ""
        if slash:
            return f"{self._folders.get(name) or _literal(name)}/", rest
        return f"*{_extension(name)}", ""


def _extension(name: str) -> str:
    found = _EXTENSION.search(name)
    return found[0] if found else ""


def _globs_of_files(names: set[str], everything: set[str], extensions: Collection[str]) -> dict[str, str]:
    by_extension = defaultdict(set)
    for name in names:
        by_extension[_extension(name) if _extension(name) in extensions else ""].add(name)
    return _globs([*_families(by_extension.pop("", set())), *by_extension.values()], everything)


def _families(names: set[str]) -> list[set[str]]:
    """Names that differ only in an id are one family. Any other name is a family of its own."""
    ids = set(filter(_ID.match, names))
    # Of the folders `00` to `ff`, some have no digit.
    hex_lengths = {len(name) for name in ids if _SHORT_HEX.match(name) and not name.isdigit()}
    ids.update(name for name in names if len(name) in hex_lengths and _SHORT_HEX.match(name))
    by_word = defaultdict(set)
    for name in names - ids:
        word = _WORD_BEFORE_A_NUMBER.match(name)
        by_word[word[0] + "0" if word else name].add(name)
    if len(by_word) > _MOST_WORDS:
        return [names]
    return [family for family in (ids, *by_word.values()) if family]


def _globs(families: Iterable[set[str]], everything: set[str], *, are_folders: bool = False) -> dict[str, str]:
    """For each name of the families, a glob that fits no name of another family, nor any other of `everything`."""
    globs: dict[str, str] = {}
    for family in families:
        first = min(family)
        if len(family) == 1 and not _ID.match(first):
            globs[first] = _literal(first)
            continue
        for glob, names in _cover(sorted(family), list(everything - family), are_folders=are_folders):
            globs |= dict.fromkeys(names, glob)
    return globs


def _cover(names: Sequence[str], outsiders: Sequence[str], *, are_folders: bool) -> Iterator[tuple[str, Sequence[str]]]:
    """Globs that share out the sorted `names` and fit no outsider: one if that can be, and as plain as can be."""
    extensions = set(map(_extension, names))
    end = extensions.pop() if len(extensions) == 1 else ""
    stems = [name.removesuffix(end) for name in names]
    word = re.sub("[0-9].*", "", os.path.commonprefix(stems), flags=re.DOTALL)  # noqa: RUF071
    if _ID.match(stems[0]):
        word = ""
    candidates = [f"{_literal(word)}*{end}"]
    if all(len(stem) > len(word) for stem in stems):
        candidates.append(f"{_literal(word)}{_any_of({stem[len(word)] for stem in stems}, wide=True)}*{end}")
    lengths = set(map(len, names))
    if not (are_folders or word or end) and len(lengths) == 1 and min(lengths) >= _SHORTEST_HASH:
        # For UUIDs or hashes, `[0-9a-f]*` would also take `docs/handbook.pdf` on the day that it turns up.
        candidates = []
    for glob in candidates:
        # At the end of a glob, a bare star would take files of every kind, and all folders with what they hold.
        if (are_folders or glob not in ("*", "?*")) and not _fitting(glob, outsiders):
            yield glob, names
            return
    by_length = defaultdict(list)
    for name in names:
        by_length[len(name)].append(name)
    for length, alike in by_length.items():
        yield from _cover_one_length(alike, [name for name in outsiders if len(name) == length])


def _cover_one_length(names: Sequence[str], outsiders: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    places = list(map(set, zip(*names, strict=True)))
    anything = "".join(min(place) if place in ({"."}, {"-"}) else "?" for place in places)
    for glob in (anything, "".join(_any_of(place, wide=True) for place in places)):
        if not _fitting(glob, outsiders):
            yield glob, names
            return
    yield from _split_by_character(names, outsiders)


def _split_by_character(names: Sequence[str], outsiders: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    glob = "".join(_any_of(set(place), wide=False) for place in zip(*names, strict=True))
    outsiders = _fitting(glob, outsiders)
    if not outsiders or len(names) == 1:
        yield glob, names
        return
    # Names are split where they first differ, so that no part's glob can fit a name of another.
    place = len(os.path.commonprefix([names[0], names[-1]]))  # noqa: RUF071
    for character in sorted({name[place] for name in names}):
        yield from _split_by_character([name for name in names if name[place] == character], outsiders)


def _any_of(characters: set[str], *, wide: bool) -> str:
    """A glob for one character. A `wide` one stands for any digit where it has seen some."""
    text = "".join(sorted(characters))
    if wide and re.fullmatch("[0-9]+", text):
        return "[0-9]"
    if len(text) == 1:
        return _literal(text)
    if wide and re.fullmatch("[0-9]+[a-f]+", text):
        return "[0-9a-f]"
    if wide and len(text) > _MOST_LISTED_CHARACTERS and re.fullmatch("[0-9A-Za-z]+", text):
        return "[" + "".join(kind for kind in ("0-9", "A-Z", "a-z") if re.search(f"[{kind}]", text)) + "]"
    return f"[{text}]" if text.isascii() and text.isalnum() else "?"


def _literal(name: str) -> str:
    """A glob for this very name. What a terminal cannot show, or is no text, stands as any character beyond ASCII."""
    escaped = re.sub(r"([][*?\\]|\A[!# ]| \Z)", r"\\\1", name)
    if escaped.isprintable():
        return escaped
    return "".join(character if character.isprintable() else "[! -~]" for character in escaped)


def _literal_path(path: str) -> str:
    return "/".join(map(_literal, path.split("/")))


def _as_regex(glob: str) -> str:
    parts = []
    for part in _GLOB_PART.findall(glob):
        if part in _WILDCARDS:
            parts.append(_WILDCARDS[part])
        elif part.startswith("["):
            parts.append(part.replace("[!", "[^\0"))
        else:
            parts.append(re.escape(part[-1]))
    return "".join(parts)


def _fitting(glob: str, names: Iterable[str]) -> list[str]:
    return list(filter(re.compile(_as_regex(glob)).fullmatch, names))


def _anchored(glob: str) -> str:
    """Without a slash, a glob would fit at any depth."""
    return glob if "/" in glob and not glob.startswith("/") else f"/{glob}"


def _describe(glob: str, entries: Packed[_Placed], example: Member, tops: Sequence[str]) -> dict[str, Any]:
    """`example` tells which facts the members have."""
    described: dict[str, Any] = {
        "glob": _anchored(glob),
        "count": len(entries),
        "example": file_unit(min(entries.column("name"))),
        "rows_refer": False,
    }
    described |= dict.fromkeys(("abandoned", "unexplained", "bytes", "oldest", "newest"))
    if example.is_abandoned is not None:
        described["abandoned"] = sum(entries.column("is_abandoned"))
        described["unexplained"] = len(entries) - described["abandoned"]
    if example.size is not None:
        described["bytes"] = sum(entries.column("size"))
    if example.modified is not None:
        times = array("d", entries.column("modified"))
        described["oldest"], described["newest"] = date_of(min(times)).isoformat(), date_of(max(times)).isoformat()
    if top := max(filter(glob.startswith, tops), key=len, default=""):
        described["glob_in_root"] = _anchored(glob.removeprefix(top))
    return described


def date_of(modified: float) -> datetime:
    """A file's date, however wrong its clock was."""
    return datetime.fromtimestamp(int(min(max(modified, 0), _LATEST_DATE)), UTC)


def _note_what_rows_refer_to(groups: Sequence[dict[str, Any]], referred: Iterable[str]) -> None:
    """Many names are searched as one text, which takes a fraction of the time."""
    unseen = []
    for group in groups:
        glob = group["glob"].removeprefix("/")
        pattern = re.compile(f"\0{_as_regex(glob)}\0")
        unseen.append((group, f"{_extension(glob)}\0", pattern))
    for batch in batches(referred if unseen else (), 5000):
        text = "\0".join(["", *batch, ""]).replace("\0/", "\0").replace("\0./", "\0")
        for group, end, pattern in unseen:
            group["rows_refer"] = end in text and pattern.search(text) is not None
        unseen = [each for each in unseen if not each[0]["rows_refer"]]
        if not unseen:
            return
