"""Adds up what the checks of registries measured, and says how much of everything that is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

from stocktake.core.model import Report
from stocktake.core.text import plural, rough_size, roughly
from stocktake.core.wording import Details, joined, remarks

_COUNTING = ("row", "stored count")  # the nouns of `details["checked"]` that take no more than counting rows
# Where a file of a root can be, by its key in `details["roots"]`. `check` cannot tell the kinds of stray apart.
WHEREABOUTS = {
    "in_use": "In use",
    "mentioned": "Kept by a mention",
    "abandoned": "Abandoned",
    "unexplained": "Unexplained",
    "pending": "Too new to judge",
    "ignored": "Ignored",
    "quarantined": "Quarantined",
}
_CHECKED = ("in_use", "mentioned", "stray", "pending")


class Measured(Protocol):
    """A registry that is no rollup, in a report or in the store."""

    @property
    def code(self) -> str: ...

    @property
    def details(self) -> Details: ...

    @property
    def has_unknown_files(self) -> bool: ...


class _Reported(NamedTuple):
    code: str
    details: Details
    has_unknown_files: bool


class Quantity(NamedTuple):
    number: int
    bytes: int | None = None

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Quantity":
        return cls(given["count"], given.get("bytes"))

    @classmethod
    def total(cls, parts: Iterable["Quantity"]) -> "Quantity":
        number, sizes = 0, []
        for part in parts:
            number += part.number
            if part.number:
                sizes.append(part.bytes)
        return cls(number, _total(sizes))

    def __str__(self) -> str:
        files = plural(self.number, "file")
        return files if self.bytes is None else f"{files} ({rough_size(self.bytes)})"


def _total(figures: Iterable[int | None]) -> int | None:
    """None if a part is unknown, because a partial sum would pass for the whole."""
    total = 0
    for figure in figures:
        if figure is None:
            return None
        total += figure
    return total


def _percent(part: int, whole: int) -> str:
    """Never rounded up to all, nor down to none."""
    if part >= whole:
        return "100%"
    percent = part * 100 // whole
    return "under 1%" if part and not percent else f"{percent}%"


@dataclass(frozen=True)
class RootFigures:
    """Where the files of one root are. None is a figure that was not measured."""

    place: str
    files: int | None
    bytes: int | None
    watched: int | None  # the files whose loss a rule would notice
    whereabouts: Mapping[str, Quantity]
    mentioned_in: Mapping[str, Quantity]  # by column
    checked: Quantity | None  # all of its files but the ignored ones
    repeated_checksums: Quantity  # a file counts here once for each further registry that has its checksum
    as_given: Mapping[str, Any]

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "RootFigures":
        whereabouts = {name: Quantity.from_json(given[name]) for name in WHEREABOUTS if given.get(name)}
        columns = {name: Quantity.from_json(part) for name, part in (given.get("mentioned_in") or {}).items()}
        files, size, watched = given.get("files"), given.get("bytes"), given.get("watched")
        checked = None
        if given.get("in_use"):
            checked = Quantity.total(Quantity.from_json(given[name]) for name in _CHECKED if given.get(name))
        repeated = Quantity.from_json(given.get("repeated_checksums") or {"count": 0})
        return cls(given["place"], files, size, watched, whereabouts, columns, checked, repeated, given)

    @property
    def has_pending(self) -> bool:
        return "pending" in self.whereabouts and self.whereabouts["pending"].number > 0

    @property
    def mentions(self) -> str | None:
        if not self.mentioned_in:
            return None
        largest_first = sorted(self.mentioned_in.items(), key=lambda item: (-item[1].number, item[0]))
        columns = "; ".join(f"{column}, {quantity}" for column, quantity in largest_first)
        return (
            f"Kept in {self.place} only because the database mentions them: {columns}. "
            "If those rows need their files, `stocktake init --update` may learn a rule. "
            "A log belongs in `mentions.skip`, or it keeps deleted files for ever."
        )


@dataclass(frozen=True)
class ContentRead:
    """How much has been read and compared with a checksum."""

    bytes: int  # of the files that have a checksum
    bytes_read: int
    files: int
    files_read: int
    oldest_reading: datetime | None
    all_bytes: int | None  # of all files in the roots; None while one of those could not be measured
    all_files: int | None

    @classmethod
    def of(
        cls, registries: Iterable[Details], repeated: Quantity, all_bytes: int | None, all_files: int | None
    ) -> "ContentRead | None":
        """The sum over these registries, less the files that they count twice; None if none of them has checksums."""
        parts = [details["content"] for details in registries if details.get("content")]
        if not parts:
            return None
        sums = {}
        for name in ("bytes", "bytes_read", "files", "files_read"):
            figures = [part[name] for part in parts]
            surplus = repeated.number if name.startswith("files") else repeated.bytes or 0
            # Which of the repeated files have been read is not known, so this is the least that can be claimed.
            sums[name] = max(sum(figures) - surplus, *figures)
        readings = [datetime.fromisoformat(part["oldest_reading"]) for part in parts if part["oldest_reading"]]
        return cls(**sums, oldest_reading=min(readings, default=None), all_bytes=all_bytes, all_files=all_files)

    @property
    def is_complete(self) -> bool:
        return self.all_files is not None and self.files_read >= max(self.files, self.all_files)

    @property
    def share(self) -> float | None:
        if self.all_bytes is None:
            return None
        return min(self.bytes_read / self.all_bytes, 1) if self.all_bytes else float(self.is_complete)

    def __str__(self) -> str:
        """Without the size of everything there is no share, only an amount."""
        if self.all_bytes is None or self.all_files is None:
            read = Quantity(self.files_read, self.bytes_read)
            sentences = [f"Content: {read} read and compared with their checksums."]
        else:
            # One byte more keeps files that are empty and unread from making it all.
            whole = self.bytes_read if self.is_complete else max(self.all_bytes, self.bytes_read + 1)
            files = f"{min(self.files_read, self.all_files):,} of {plural(self.all_files, 'file')}"
            share = _percent(self.bytes_read, whole)
            sentences = [f"Content: {share} of the bytes ({files}) have been read and compared with their checksums."]
            if self.all_files > self.files:
                sentences.append(f"There is no checksum for {plural(self.all_files - self.files, 'file')}.")
        if self.oldest_reading:
            sentences.append(f"The oldest reading is {roughly(datetime.now(UTC) - self.oldest_reading)} old.")
        return " ".join(sentences)


def is_only_counted(details: Details) -> bool:
    """Whether all that a check did with a registry was to count its rows."""
    return all(noun in _COUNTING for noun in details.get("checked", {}))


@dataclass(frozen=True)
class Checked:
    """What the checks of some registries looked at, and what they left out."""

    counts: Counter[str]  # by noun
    only_counted: int  # registries
    notes: Sequence[str]
    left_out: Sequence[str]
    roots: Sequence[RootFigures]
    files: int | None  # in all roots; None while one of those could not be measured
    content: ContentRead | None

    @classmethod
    def of(cls, registries: Sequence[Measured], custom_checks: int = 0) -> "Checked":
        """Where two registries tell of one root, the later one is believed."""
        details = {registry.code: registry.details for registry in registries}
        counts, roots = Counter({"custom check": custom_checks}), {}
        for each in details.values():
            counts.update({"row": each.get("rows", 0), **each.get("checked", {})})
            for root in map(RootFigures.from_json, each.get("roots", ())):
                roots[root.place] = root
        all_files = all_bytes = None
        if roots and not any(registry.has_unknown_files for registry in registries):
            all_files = _total(root.files for root in roots.values())
            all_bytes = _total(root.bytes for root in roots.values())
        repeated = Quantity.total(root.repeated_checksums for root in roots.values())
        return cls(
            +counts,
            sum(map(is_only_counted, details.values())),
            remarks(details, "notes"),
            remarks(details, "left_out"),
            [roots[place] for place in sorted(roots)],
            all_files,
            ContentRead.of(details.values(), repeated, all_bytes, all_files),
        )

    @classmethod
    def in_report(cls, report: Report, custom_checks: int = 0) -> "Checked":
        leaves = []
        for registry in report.registries:
            if registry.outline.model != "rollup":
                has_unknown_files = registry.outline.model == "B" and registry.figures.actual is None
                leaves.append(_Reported(registry.code, registry.details, has_unknown_files))
        selected = {registry.code for registry in report.registries}
        for outline in report.extent.defined or ():
            if outline.model == "B" and outline.code not in selected:  # a check of a part knows no share of the whole
                leaves.append(_Reported(outline.code, {}, has_unknown_files=True))
        return cls.of(leaves, custom_checks)

    @property
    def checked_files(self) -> Quantity | None:
        """Each file once, however many registries refer to it. None while a root could not be checked."""
        amounts = [root.checked for root in self.roots]
        if self.files is None or None in amounts:
            return None
        return Quantity.total(filter(None, amounts))

    @property
    def unwatched(self) -> int:
        """How many files could be lost without any rule noticing."""
        watched = _total(root.watched for root in self.roots)
        return 0 if self.files is None or watched is None else max(self.files - watched, 0)

    @property
    def is_complete(self) -> bool:
        if self.left_out or self.only_counted or self.unwatched:
            return False
        return self.content is None or self.content.is_complete

    def shares(self) -> Iterator[str]:
        """Sentences that say how far the checks reach."""
        if self.files and self.unwatched:
            watched = self.files - self.unwatched
            share = f"{watched:,} of {plural(self.files, 'file')} ({_percent(watched, self.files)})"
            yield f"A rule would notice the loss of {share}."
        if self.content:
            yield str(self.content)

    def mentions(self) -> list[str]:
        return [root.mentions for root in self.roots if root.mentions]

    def __str__(self) -> str:
        compared = []
        for noun, count in self.counts.most_common():
            if noun == "file" and self.files and self.files > count:
                compared.append(f"{count:,} of {plural(self.files, 'file')}")
            elif noun != "row":
                compared.append(plural(count, noun))
        sentences = [f"Checked {joined(compared)}."] if compared else []
        if rows := self.counts.get("row"):
            sentences.append(f"Counted {plural(rows, 'row')}.")
        if "file" not in self.counts:
            sentences.append("No file was checked.")
        return " ".join(sentences)
