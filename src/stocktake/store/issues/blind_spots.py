"""What is not known just now, and why. Whatever shows issues says this too, so that blind never looks fine."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from stocktake.core.model import DATABASE_SCOPE
from stocktake.core.text import plural, roughly
from stocktake.core.wording import joined
from stocktake.db.queries import Queries
from stocktake.store.events.jobs import live_workers
from stocktake.store.issues.lookup import StoredFinding
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_MOST_NAMED = 3


@dataclass(frozen=True)
class LastScan:
    id: int
    started_at: datetime
    finished_at: datetime
    complete: bool  # whether it could read every source that it tried
    age: timedelta
    covered_everything: bool
    oldest_result_age: timedelta | None

    def __str__(self) -> str:
        ago = f"{roughly(self.age)} ago"
        if self.covered_everything:
            return f"The last scan finished {ago}."
        oldest = f"The oldest result is {roughly(self.oldest_result_age)} old. " if self.oldest_result_age else ""
        return f"{oldest}The last scan, {ago}, covered only a part."


@dataclass(frozen=True)
class BlindSpot:
    text: str
    # The issues, registries and other scopes that it hides, with None for the checks outside registries. Empty for all.
    hides: Collection[str | None] = ()
    coalesce_key: str | None = None  # of the issue that tells more

    def concerns(self, issue: StoredFinding) -> bool:
        """Whether it keeps scans from checking this issue again. It does not hide the issue that reports it."""
        if issue.coalesce_key == self.coalesce_key:
            return False
        names = (issue.entity_code, issue.registry_code, issue.coalesce_key)
        return not self.hides or any(name in self.hides for name in names)


@dataclass(frozen=True)
class _Doubted:
    """A registry, or with no code the checks outside registries, whose last result cannot be relied on."""

    code: str | None
    age: timedelta | None
    is_stale: bool
    is_out_of_reach: bool  # scans do run, but cannot read the database


@dataclass(frozen=True)
class _Obstacle:
    coalesce_key: str
    condition: str
    scope: str
    summary: str
    unfiled: str | None
    names_units: bool


def last_scan(transaction: Transaction) -> LastScan | None:
    return transaction.record(LastScan, QUERIES["last_scan"], results=transaction.compose(QUERIES["results"]))


def blind_spots(transaction: Transaction) -> list[BlindSpot]:
    unrecorded = []
    if reason := transaction.value(QUERIES["why_unrecorded"]):
        advice = "Run `stocktake migrate`, which names what a site's own tables refuse, and scan again."
        unrecorded.append(BlindSpot(f"A scan could not be recorded. {reason.rstrip('.')}. {advice}"))
    if not transaction.value(QUERIES["has_scans"]):
        return unrecorded or [
            BlindSpot("Nothing has been scanned yet. Run `stocktake scan`, or start `stocktake worker`.")
        ]
    obstacles = transaction.records(_Obstacle, QUERIES["obstacles"])
    doubted = transaction.records(_Doubted, QUERIES["doubted"], results=transaction.compose(QUERIES["results"]))
    return [*unrecorded, *_spots(obstacles, doubted, live_workers(transaction)), *_taken_off_the_list(transaction)]


def is_hidden(spots: Iterable[BlindSpot], issue: StoredFinding) -> bool:
    return any(spot.concerns(issue) for spot in spots)


def _spots(obstacles: list[_Obstacle], doubted: list[_Doubted], workers: int) -> Iterator[BlindSpot]:
    overdue = {each.code: each.age for each in doubted if each.is_stale and each.age and not each.is_out_of_reach}
    if overdue:
        advice = "Start `stocktake worker`, or mend the job that runs them."
        if workers:
            advice = "A worker is running, and its log says what holds them up."
        yield BlindSpot(
            f"Scans of {_named(overdue)} stopped {roughly(min(overdue.values()))} ago. {advice}", overdue.keys()
        )
    unreadable = [each for each in obstacles if each.condition == "unverifiable"]
    for each in unreadable:
        scope = f"corrupt_file:{each.scope}" if each.names_units else each.scope
        hidden = () if each.scope == DATABASE_SCOPE else {scope}
        yield BlindSpot(each.summary, hidden, None if each.unfiled else each.coalesce_key)
    if unreached := {each.code: each.age for each in doubted if each.is_stale and each.age and each.is_out_of_reach}:
        since = roughly(min(unreached.values()))
        yield BlindSpot(f"So {_named(unreached)} could last be checked {since} ago.", unreached.keys())
    if unscanned := [each.code for each in doubted if each.age is None]:
        yield BlindSpot(f"No scan has reached {_named(unscanned)} yet.", unscanned)
    # A source that cannot be read spoils the registries that depend on it, and has been named as the cause.
    named = {each.scope for each in unreadable}
    partly = [each.code for each in doubted if each.age is not None and not each.is_stale and each.code not in named]
    if partly and DATABASE_SCOPE not in named:
        yield BlindSpot(f"The last scan could not check all of {_named(partly)}.", partly)
    for each in obstacles:
        if each.unfiled:
            text = f"{each.summary} It is among no issues, as {each.coalesce_key} could not be filed: {each.unfiled}"
            yield BlindSpot(text, {each.coalesce_key})


def _taken_off_the_list(transaction: Transaction) -> Iterator[BlindSpot]:
    """A site may close or delete a row of the issue table, but only a scan can tell that the fault is gone."""
    if keys := transaction.column(QUERIES["taken_off_the_list"]):
        names = joined(keys) if len(keys) <= _MOST_NAMED else plural(len(keys), "issue")
        yield BlindSpot(
            f"Another program has closed or deleted {names}, which the last scan still found. "
            "The next scan reopens what still holds.",
            keys,
        )


def _named(codes: Collection[str | None]) -> str:
    registries = [code for code in codes if code is not None]
    names = registries if len(registries) <= _MOST_NAMED else [plural(len(registries), "registry")]
    return joined([*names, *(["the checks outside registries"] if None in codes else [])])
