"""Whether a standby has replayed enough to be believed."""

import time
from datetime import timedelta
from typing import NamedTuple

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.errors import Unreadable
from stocktake.text import roughly

QUERIES = Queries(__file__)


class PrimaryPosition(NamedTuple):
    system_identifier: int
    wal_position: str


def primary_position(reader: Reader) -> PrimaryPosition | None:
    rows = reader.rows(QUERIES["primary_position"])
    return PrimaryPosition(*rows[0]) if rows else None


def is_replica(reader: Reader) -> bool:
    return bool(reader.rows(QUERIES["is_replica"])[0][0])


def await_replay(reader: Reader, patience: timedelta, primary: PrimaryPosition | None) -> None:
    """Wait until a standby shows all that it has received by now, and all that its primary is known to have written.

    Rows from the past, held against files from the present, would give false findings and false resolutions.
    """
    [(target,)] = reader.rows(QUERIES["target"], *(primary or (None, None)))
    deadline = time.monotonic() + patience.total_seconds()
    while True:
        [(promoted, streaming, bytes_behind, age)] = reader.rows(QUERIES["progress"], target)
        if promoted or (streaming and bytes_behind <= 0):
            return
        if time.monotonic() > deadline:
            state = f"lags by {bytes_behind:,} bytes of WAL" if streaming else "is not streaming, so its lag is unknown"
            last = f"; its last replayed transaction is {roughly(age)} old" if age is not None else ""
            raise Unreadable(f"the replica {state}{last}")
        time.sleep(0.02)
