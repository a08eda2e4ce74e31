"""The sentences that reports, the status, the pages and digests have in common."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from stocktake.conditions import CONDITIONS, URGENCY
from stocktake.text import plural, roughly
from stocktake.units import Unit

# What a registry measured besides its figures. Each check adds keys of its own, so it has no fixed shape.
Details = Mapping[str, Any]

FIGURES = {
    "counted": "What the records say there is",
    "actual": "What is really there",
    "orphan": "There, but not properly on record",
    "phantom": "On record, but not there",
    "gap": "Counted less actual",
}
# Keys of a finding's evidence, or of a registry's details, that have a place of their own wherever those are shown.
SHOWN_APART = ("examples", "toml", "content", "checked", "left_out", "notes")

_COUNTING = ("row", "stored count")  # the nouns of `details["checked"]` that take no more than counting rows
_MOST_SCOPES_NAMED = 2
_EVENTS = {
    "issue_opened": "Opened",
    "issue_resolved": "Resolved",
    "issue_archived": "Archived",
    "count_integrity.changed": "Units changed",
    "count_integrity.escalated": "Escalated",
    "label.classify": "Grouping requested",
    "pin.created": "Pinned",
    "pin.removed": "Unpinned",
}


def described(unit: Unit) -> str:
    return f"{unit.name}: {unit.detail}" if unit.detail else unit.name


def units_to_json(units: Iterable[Unit]) -> dict[str, Any]:
    names, details = [], {}
    for name, detail in units:
        names.append(name)
        if detail:
            details[name] = detail
    return {"units": names, "unit_details": details}


def event_title(event_type: str, note: str | None) -> str:
    """The note of an opening that is not the first says `reopened` or `unarchived`."""
    return note.capitalize() if note and event_type == "issue_opened" else _EVENTS.get(event_type, event_type)


def command(*words: object) -> str:
    """A command in backticks, quoted so that it can be pasted into a shell."""
    return f"`stocktake {shlex.join(map(str, words))}`"


def joined(parts: Sequence[str]) -> str:
    """Such as `a and b`, or `a, b and c`."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def brief(span: timedelta) -> str:
    """A length of time for a table's cell, such as `0.4 s`, `90 min` or `6 h`."""
    seconds = span.total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length or seconds == length:
            return f"{round(seconds / length, 1):g} {unit}"
    return f"{round(seconds, 1):g} s" if seconds >= 0.1 else "< 0.1 s"


class Amount(NamedTuple):
    """How much one finding is about."""

    condition: str
    scope: str
    units: int
    names_units: bool = True

    @property
    def words(self) -> tuple[str, str]:
        if self.condition == "phantom" and not self.names_units:  # a stored count that is above the rows
            return "counted row is missing", "counted rows are missing"
        if self.condition == "unverifiable" and self.names_units:
            return "file could not be read", "files could not be read"
        return CONDITIONS[self.condition].amount

    def __str__(self) -> str:
        return f"{self.units:,} {self.words[self.units != 1]}"


def what_is_wrong(amounts: Iterable[Amount]) -> str:
    """Such as `33 files are missing (photos), and 400 rows are not indexed (posts).` Empty if nothing is."""
    groups: defaultdict[tuple[str, str], list[Amount]] = defaultdict(list)
    for amount in sorted(amounts, key=lambda each: (URGENCY[each.condition], each.scope)):
        groups[amount.words].append(amount)
    clauses = []
    for group in groups.values():
        scopes = [amount.scope for amount in group]
        where = joined(scopes) if len(scopes) <= _MOST_SCOPES_NAMED else f"in {len(scopes):,} places"
        clauses.append(f"{group[0]._replace(units=sum(amount.units for amount in group))} ({where})")
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return f"{', '.join(clauses)}." if clauses else ""


def is_only_counted(details: Details) -> bool:
    """Whether all that a check did with a registry was to count its rows, and it has nothing to add."""
    compared = any(noun not in _COUNTING for noun in details.get("checked", {}))
    return not (compared or details.get("left_out") or details.get("notes") or details.get("groups"))


@dataclass(frozen=True)
class Content:
    """How much of the files that have a checksum has been read and compared with it."""

    bytes: int
    bytes_read: int
    files: int
    files_read: int
    oldest_reading: datetime | None

    @classmethod
    def of(cls, registries: Iterable[Details]) -> "Content | None":
        """The sum over these registries; None if none of them has checksums."""
        parts = [details["content"] for details in registries if details.get("content")]
        if not parts:
            return None
        sums = {name: sum(part[name] for part in parts) for name in ("bytes", "bytes_read", "files", "files_read")}
        readings = (datetime.fromisoformat(part["oldest_reading"]) for part in parts if part["oldest_reading"])
        return cls(**sums, oldest_reading=min(readings, default=None))

    @property
    def is_complete(self) -> bool:
        return self.files_read >= self.files

    @property
    def share(self) -> float:
        return min(self.bytes_read / self.bytes, 1) if self.bytes else float(self.is_complete)

    @property
    def percent(self) -> int:
        """Never rounded up to all."""
        return 100 if self.is_complete else min(int(self.share * 100), 99)

    def __str__(self) -> str:
        files = f"{self.files_read:,} of {plural(self.files, 'file')}"
        sentence = f"Content: {self.percent}% of the bytes ({files}) have been read and compared with their checksums."
        if self.oldest_reading:
            sentence += f" The oldest reading is {roughly(datetime.now(UTC) - self.oldest_reading)} old."
        return sentence


@dataclass(frozen=True)
class Checked:
    """What the checks of some registries looked at, and what they left out."""

    counts: Counter[str]  # by noun
    left_out: Sequence[str]
    content: Content | None

    @classmethod
    def of(cls, registries: Mapping[str, Details], custom_checks: int = 0) -> "Checked":
        """From the details of each registry that is no rollup, by its code."""
        counts = Counter({"custom check": custom_checks})
        for details in registries.values():
            counts.update({"row": details.get("rows", 0), **details.get("checked", {})})
        return cls(+counts, remarks(registries, "left_out"), Content.of(registries.values()))

    @property
    def is_complete(self) -> bool:
        return not self.left_out and (self.content is None or self.content.is_complete)

    @property
    def compared_anything(self) -> bool:
        return any(noun not in _COUNTING for noun in self.counts)

    def __str__(self) -> str:
        compared = [plural(count, noun) for noun, count in self.counts.most_common() if noun != "row"]
        sentences = [f"Checked {joined(compared)}."] if compared else []
        if rows := self.counts.get("row"):
            sentences.append(f"Counted {plural(rows, 'row')}.")
        if "file" not in self.counts:
            sentences.append("No file was checked.")
        return " ".join(sentences)


def remarks(registries: Mapping[str, Details], kind: str) -> list[str]:
    """The sentences under `notes` or `left_out`, each once, after the registries that it is about."""
    codes: defaultdict[str, list[str]] = defaultdict(list)
    for code, details in registries.items():
        for sentence in details.get(kind, ()):
            codes[sentence].append(code)
    return [
        f"{joined(about) if len(about) <= _MOST_SCOPES_NAMED else plural(len(about), 'registry')}: {sentence}"
        for sentence, about in codes.items()
    ]
