"""PostgreSQL's errors in words that are safe to show and to store.

An error may quote a value from a row, in any language and with or without quotation marks, so no pattern could cut the
value out. Instead, the server's text is used only for the kinds of error that name nothing but tables, roles and the
like. Any other error is described by its SQLSTATE.
"""

import re

import psycopg

from stocktake.config.urls import DatabaseUrl
from stocktake.errors import StocktakeError, Unreachable

# Connections, constraints, transactions, sign-in, dependencies, rollbacks, SQL, resources, locks, and shutdown.
_CLASSES_WITHOUT_VALUES = ("08", "0A", "23", "25", "28", "2B", "3D", "3F", "40", "42", "44", "53", "55", "57", "58")
# These quote a name or a piece of syntax. That is a row's value in a cast such as `value::regclass` or
# `value::tsquery`, unless the error points at a place in a statement.
_QUOTES_A_NAME = ("0A000", "3D000", "3F000", "42601", "42602", "42622", "42703", "42704", "42725", "42883", "42P01")
_FILE_OR_SETTING = ("55P02", "58P01")
_PROCEDURAL_LANGUAGE = re.compile(r"pl_|plpy|plperl|pltcl")
_FUNCTION = re.compile(r"([\w.$]+)\([^()]*\)")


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
