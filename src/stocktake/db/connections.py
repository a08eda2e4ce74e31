"""Opens connections without letting a password into a message, and cancels their queries."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from stocktake.config.urls import DatabaseUrl
from stocktake.errors import ConfigError, Unreachable

Connection = psycopg.Connection[tuple[Any, ...]]
_Opened = TypeVar("_Opened", bound=Connection)

# The keepalives turn a peer that has silently vanished into an error within about a minute.
_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "stocktake",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
IN_USE: set[Connection] = set()  # what all pools of this process have lent out


def conninfo(url: DatabaseUrl) -> str:
    """The URL as a libpq connection string with Stocktake's defaults."""
    # libpq quotes the part of a URL that it cannot parse, and that part is usually the password.
    malformed = ConfigError(
        f"{url.variable} is not a valid PostgreSQL URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "and percent-encode any @ / ? # % or space in the password."
    )
    text = re.sub(r"\Apostgres(ql)?\+\w+://", "postgresql://", url.text)  # SQLAlchemy names its driver here
    if re.match(r"\w+://([^@/]*[@/][^?]*|[^@/]*\?[^/]*)@", text):  # part of the password would pass for something else
        raise malformed
    try:
        given = conninfo_to_dict(text)
    except (psycopg.Error, UnicodeError) as error:
        if unknown := re.match(r'invalid URI query parameter: "(\w+)"', str(error)):
            raise ConfigError(
                f"{url.variable} has the parameter '{unknown[1]}', which PostgreSQL does not know."
            ) from None
        raise malformed from None
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise malformed
    return make_conninfo("", **(_DEFAULTS | given | {"client_encoding": "UTF8"}))


def connect(url: DatabaseUrl) -> Connection:
    return connect_with(psycopg.connect, url)


def connect_with(open_connection: Callable[..., _Opened], url: DatabaseUrl) -> _Opened:
    """An autocommit connection that keeps no session state, so that it works through PgBouncer."""
    try:
        connection = open_connection(conninfo(url), autocommit=True, prepare_threshold=None)
        _use_standard_styles(connection)
        return connection
    except (psycopg.Error, UnicodeError) as error:
        cause = re.sub(r"\Aconnection (failed|is bad): ", "", str(error).partition("\n")[0])
        cause = re.sub(r"\s+", " ", cause).rstrip(".")
        hint = f"Check {url.variable}." if url.text else f"Set {url.variable} to its URL."
        if re.search("too many|slots are reserved|no more connections", cause):
            hint = "Raise that limit, or lower scan.connections and the worker's --concurrency."
        raise Unreachable(f"Cannot connect to {url.purpose}: {cause}. {hint}") from None


def _use_standard_styles(connection: Connection) -> None:
    """The driver reads dates and intervals in these styles alone. PgBouncer keeps both settings for each client."""
    for name, style in (("DateStyle", "ISO"), ("IntervalStyle", "postgres")):
        if (connection.info.parameter_status(name) or style).partition(",")[0] != style:
            connection.execute("SELECT set_config(%s, %s, false)", [name, style])


def cancel_running_queries() -> None:
    """Ask the servers to cancel whatever this process is running, on any thread. A signal handler may call this."""
    cancel_queries(list(IN_USE))


def cancel_queries(connections: list[Connection]) -> None:
    for connection in filter(runs_a_query, connections):
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=2)


def runs_a_query(connection: Connection) -> bool:
    return connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE


def milliseconds(span: timedelta) -> int:
    return round(span.total_seconds() * 1000)
