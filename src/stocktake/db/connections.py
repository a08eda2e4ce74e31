"""Opens connections and cancels their queries. No password and no value from a row gets into a message.

An error may quote a value from a row, in any language and with or without quotation marks, so no pattern could cut the
value out. Instead, the server's text is used only for the kinds of error that name nothing but tables, roles and the
like. Any other error is described by its SQLSTATE.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.errors import ConfigError, StocktakeError, Unreachable

# Connections, constraints, transactions, sign-in, dependencies, rollbacks, SQL, resources, locks, and shutdown.
_CLASSES_WITHOUT_VALUES = ("08", "0A", "23", "25", "28", "2B", "3D", "3F", "40", "42", "44", "53", "55", "57", "58")
# These quote a name or a piece of syntax. That is a row's value in a cast such as `value::regclass` or
# `value::tsquery`, unless the error points at a place in a statement.
_QUOTES_A_NAME = ("0A000", "3D000", "3F000", "42601", "42602", "42622", "42703", "42704", "42725", "42883", "42P01")
_FILE_OR_SETTING = ("55P02", "58P01")
_PROCEDURAL_LANGUAGE = re.compile(r"pl_|plpy|plperl|pltcl")
_FUNCTION = re.compile(r"([\w.$]+)\([^()]*\)")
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


def safe_message(error: psycopg.Error) -> str:
    """One line about the error that holds no value from any row."""
    if _holds_no_value(error):
        return (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower().rstrip("_")
    if not error.sqlstate:
        return f"{kind} in the database driver"
    if error.diag.source_function == "exec_stmt_raise":
        function = _FUNCTION.search((error.diag.context or "").partition("\n")[0])
        kind = f"{f'the function {function[1]}' if function else 'a function'} raised an exception"
    return f"{kind} (SQLSTATE {error.sqlstate}; the full message may quote a row, and is in PostgreSQL's log)"


def _holds_no_value(error: psycopg.Error) -> bool:
    state, diagnosis = error.sqlstate, error.diag
    if not state:
        return not isinstance(error, psycopg.DataError)
    if _PROCEDURAL_LANGUAGE.match(diagnosis.source_file or "") or state in _FILE_OR_SETTING:
        return False  # a function may raise any text under any SQLSTATE
    if diagnosis.source_function == "pgfdw_report_error" or (diagnosis.source_file or "").startswith("dblink"):
        return False  # and so may a function on another server
    if state in _QUOTES_A_NAME:
        in_a_fixed_statement = diagnosis.internal_position and "EXECUTE" not in (diagnosis.context or "")
        return bool(diagnosis.statement_position or in_a_fixed_statement)
    return state.startswith(_CLASSES_WITHOUT_VALUES)


def translate(error: psycopg.Error, url: DatabaseUrl, otherwise: type[StocktakeError]) -> StocktakeError:
    """Our own error for the driver's: `Unreachable` if the connection broke, and `otherwise` if not."""
    state = error.sqlstate or ""
    if isinstance(error, psycopg.OperationalError) and (not state or state.startswith(("08", "57P"))):
        return Unreachable(f"The connection to {url.purpose} broke: {safe_message(error)}")
    return otherwise(safe_message(error))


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
