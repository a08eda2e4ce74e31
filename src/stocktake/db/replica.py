"""Tells one database from another and from its copies, and whether a replica has caught up enough to be believed."""

import random
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import psycopg

from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.text import roughly
from stocktake.db.connections import connect, translate
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader

QUERIES = Queries(__file__)
_POLL_SECONDS = 0.02
_COIN_TOSSES = 40
# A worker that fails on the same change again and again looks sound for a moment after each start.
_SUBSCRIBER_MUST_BE_SOUND_FOR_SECONDS = 0.2


class DatabaseIdentity(NamedTuple):
    """A standby has the identity of its primary. A restored dump has another, unless it replaces the original."""

    name: str
    system_identifier: str | None  # None where the role may not read it

    def is_same_as(self, other: "DatabaseIdentity") -> bool:
        both_known = self.system_identifier and other.system_identifier
        return self.name == other.name and (not both_known or self.system_identifier == other.system_identifier)

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" (system identifier {self.system_identifier})" if self.system_identifier else "")


def identify(fetch: Callable[..., list[tuple[Any, ...]]]) -> DatabaseIdentity:
    """`fetch(query)` returns a query's rows, as `Reader.rows` and `Snapshot.rows` do."""
    [(name, may_read)] = fetch(QUERIES["name"])
    return DatabaseIdentity(name, fetch(QUERIES["system_identifier"])[0][0] if may_read else None)


class PrimaryPosition(NamedTuple):
    """How far a server has written, and what tells whether the watched database follows that server."""

    system_identifier: str | None
    wal_position: str
    logical_slots: list[str]


def primary_position(reader: Reader) -> PrimaryPosition | None:
    rows = reader.rows(QUERIES["primary_position"])
    return PrimaryPosition(identify(reader.rows).system_identifier, *rows[0]) if rows else None


def is_replica(reader: Reader) -> bool:
    """Whether the database is a standby or a logical subscriber."""
    return is_standby(reader) or bool(subscriptions(reader))


def subscriptions(reader: Reader) -> list[str]:
    """The names of the database's logical subscriptions, running or not.

    A subscriber may get only some of its publisher's tables, rows and columns, so nothing is removed on its word.
    """
    return [name for (name,) in reader.rows(QUERIES["subscriptions"])]


def await_replay(reader: Reader, patience: timedelta, primary: PrimaryPosition | None) -> None:
    """Wait until a replica shows all that it has received by now, and all that its primary is known to have written.

    Rows from the past, held against files from the present, would give false findings and false resolutions.
    """
    if is_standby(reader):
        is_its_primary = primary and primary.system_identifier == identify(reader.rows).system_identifier
        [(target,)] = reader.rows(QUERIES["target"], primary.wal_position if primary and is_its_primary else None)
        _wait(partial(_standby_problem, reader, target), patience, 0)
    else:
        _wait(partial(_subscription_problem, reader, primary), patience, _SUBSCRIBER_MUST_BE_SOUND_FOR_SECONDS)


def require_primary_of(standby: Reader, url: DatabaseUrl, patience: timedelta) -> None:
    """Raise unless the standby replays what the server at `url` does.

    A server that was started from a physical backup has the primary's identity, and may have its WAL position too.
    So the server commits or rolls back some empty transactions at random, and the standby must come to show the same.
    """
    try:
        committed, last = _toss_coins(url)
    except psycopg.Error as error:
        raise translate(error, url, Unreadable) from error
    advice = "Set STOCKTAKE_CLEANUP_URL to the primary of the watched database."

    def find_problem() -> str | None:
        if standby.rows(QUERIES["has_passed"], last)[0][0]:
            return None
        return (
            "The watched standby has not replayed what the cleanup connection has just done. Either it lags by more "
            f"than scan.replica_wait, or that connection leads to a copy of the database on another server. {advice}"
        )

    _wait(find_problem, patience, 0)
    if dict(standby.rows(QUERIES["committed"], list(committed))) != committed:
        raise Refused(f"The cleanup connection leads to a copy of the watched database on another server. {advice}")


def _toss_coins(url: DatabaseUrl) -> tuple[dict[str, bool], str]:
    """Whether each of some new transactions was committed, and the id of one that came after them all."""
    committed, coin = {}, random.SystemRandom()
    with connect(url) as connection:
        for _ in range(_COIN_TOSSES):
            commits = coin.random() < 0.5
            with connection.transaction(force_rollback=not commits):
                [(transaction_id,)] = connection.execute(QUERIES["new_transaction"])
            committed[transaction_id] = commits
        [(last, *_)] = connection.execute(QUERIES["flushed_transaction"])
    return committed, last


def is_standby(reader: Reader) -> bool:
    return bool(reader.rows(QUERIES["is_standby"])[0][0])


def _wait(find_problem: Callable[[], str | None], patience: timedelta, sound_for_seconds: float) -> None:
    last_unsound = time.monotonic()
    deadline = last_unsound + patience.total_seconds()
    while True:
        if problem := find_problem():
            last_unsound = time.monotonic()
            if last_unsound > deadline:
                raise Unreadable(problem)
        elif time.monotonic() - last_unsound >= sound_for_seconds:
            return
        time.sleep(_POLL_SECONDS)


def _standby_problem(reader: Reader, target: str | None) -> str | None:
    [(promoted, streaming, bytes_behind, age)] = reader.rows(QUERIES["progress"], target)
    if promoted or (streaming and bytes_behind <= 0):
        return None
    state = f"lags by {bytes_behind:,} bytes of WAL" if streaming else "is not streaming, so its lag is unknown"
    last = f"; its last replayed transaction is {roughly(age)} old" if age is not None else ""
    return f"the replica {state}{last}"


def _subscription_problem(reader: Reader, publisher: PrimaryPosition | None) -> str | None:
    position, slots = (publisher.wal_position, publisher.logical_slots) if publisher else (None, [])
    for name, problem in reader.rows(QUERIES["subscription_problems"], position, slots):
        if problem:
            return f"this database is a logical subscriber, and its subscription {name} {problem}"
    return None
