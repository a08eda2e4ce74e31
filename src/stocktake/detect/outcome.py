"""What a check is, and what it returns: its findings, its figures, what it covered and what it wants remembered."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from stocktake.core.conditions import CONDITIONS, with_command
from stocktake.core.errors import Unreadable
from stocktake.core.model import EVERYTHING, Coverage, Finding, Note
from stocktake.core.packing import Packed
from stocktake.core.text import plural, printable
from stocktake.core.units import Units

if TYPE_CHECKING:
    from stocktake.detect.content.readings import Readings


@dataclass(frozen=True)
class Scope:
    code: str
    entity_type: str = "registry"
    part_of: str | None = None  # the registry, where the scope is only a part of one, such as a named mirror


@dataclass
class Tally:
    """What was measured in one registry. None means not measured."""

    rows: int | None = None
    own_rows: int | None = None  # the rows that Stocktake itself wrote there
    files: int | None = None
    absent_files: int | None = None
    stray_files: int | None = None
    orphan_rows: int | None = None
    partly_checked: bool = False
    seconds: float = 0  # of work on it, without pauses. A check that registries share counts in full for each.
    checked: Counter[str] = field(default_factory=Counter)  # how many of what, by noun: "file", "relation", "point"
    left_out: list[str] = field(default_factory=list)  # sentences that say what was not checked
    notes: list[str] = field(default_factory=list)  # other sentences that a reader of the report should see
    details: dict[str, Any] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        """Take in what another check measured. No two checks measure the same figure."""
        for name in ("rows", "own_rows", "files", "absent_files", "stray_files", "orphan_rows"):
            if (figure := getattr(other, name)) is not None:
                setattr(self, name, figure)
        self.partly_checked |= other.partly_checked
        self.seconds += other.seconds
        self.checked += other.checked
        self.left_out += other.left_out
        self.notes += other.notes
        self.details |= other.details


class Outcome:
    """Each check fills in one of its own and returns it. The run adds them up, and `handover` sends them on."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self.failures: defaultdict[Scope, list[str]] = defaultdict(list)
        self.denied_files: dict[Scope, Units] = {}  # they are there, but may not be read; that spoils no other result
        self.covered: dict[str, Coverage] = {}
        self.swept: set[str] = set()  # prefixes of coalesce keys, under which every key was checked in full
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.notes: defaultdict[str, Packed[Note]] = defaultdict(lambda: Packed(Note))
        self.contents: list[Readings] = []  # the files with a checksum, which are read after every root's check

    def record(
        self,
        condition: str,
        scope: Scope,
        units: Units,
        summary: str,
        *,
        covered: Coverage | None = EVERYTHING,
        next_action: str | None = None,
        repair: str | None = None,
        **evidence: Any,
    ) -> "Outcome":
        """A verdict, which is a finding if there are units. With `covered=None`, it can resolve nothing.

        A check that words its own `next_action` names in `repair` the action that it speaks of, if there is one.
        """
        key = f"{condition}:{scope.code}"
        if covered is not None:
            self.covered[key] = covered
        if units:
            kind = CONDITIONS[condition]
            if not next_action:
                next_action, repair = kind.next_action, repair or kind.repair
            next_action = with_command(next_action, key, repair)
            self.findings[key] = Finding(
                condition, scope.entity_type, scope.code, summary, next_action, units, evidence, scope.part_of
            )
        return self

    def clear(self, scope: Scope, *conditions: str) -> "Outcome":
        """These conditions were checked in full, and do not hold."""
        self.covered |= {f"{condition}:{scope.code}": EVERYTHING for condition in conditions}
        return self

    def fail(self, scope: Scope, reason: object) -> "Outcome":
        self.failures[scope].append(printable(str(reason)))
        return self

    @contextmanager
    def isolate_failure(self, *scopes: Scope) -> Iterator[None]:
        """Turn an unreadable source into `unverifiable`, and carry on after the block."""
        try:
            yield
        except Unreadable as error:
            for scope in scopes:
                self.fail(scope, error)

    def remember(self, topic: str, notes: Iterable[Note]) -> None:
        """A scan commits these with its issues, and the next one gets them from `site.memory`."""
        self.notes[topic].extend(notes)

    def add(self, other: "Outcome") -> None:
        self.findings |= other.findings
        self.denied_files |= other.denied_files
        self.covered |= other.covered
        self.swept |= other.swept
        self.contents += other.contents
        for scope, reasons in other.failures.items():
            self.failures[scope] += reasons
        for code, tally in other.tallies.items():
            self.tallies[code].add(tally)
        for topic, notes in other.notes.items():
            self.remember(topic, notes)


# For each coalesce key, the rows that a first look found without their file, birth record or target.
Suspects = Mapping[str, Iterable[str]]


class Seen(NamedTuple):
    """A moment by which a look had its snapshot. The rest of a long look counts towards the writers' time."""

    at: float  # by `time.monotonic`
    suspects: Suspects | None = None


NO_PAUSE = Seen(float("-inf"))

# A check that looks twice is a generator. Each `yield` hands its connection to other checks, and resumes after their
# first looks, no sooner than a writer would need to finish. Yielded suspects that are new get `scan.settle`.
Looks = Generator[Suspects | Seen | None, None, Outcome]


@dataclass(frozen=True)
class Check:
    """If `run` raises `Unreadable`, each of `scopes` is unverifiable. Heavier checks start first."""

    label: str
    scopes: tuple[Scope, ...]
    run: Callable[[], Outcome | Looks]
    weight: int = 0
    may_be_shared: bool = False  # another worker would speed it up, because PostgreSQL is not all that it waits for


def counted(units: Units, noun: str, one: str, many: str) -> str:
    """The start of a summary, such as `3 rows of posts have`."""
    return f"{plural(units.count, noun)} {one if units.count == 1 else many}"
