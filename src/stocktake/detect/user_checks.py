"""The `[check.NAME]` sections: a query or a function whose rows are faults."""

import re
from contextlib import suppress
from functools import partial

from psycopg.sql import SQL, Composable, Composed, Identifier

from stocktake.core.config.settings import CheckSettings
from stocktake.core.errors import Unreadable
from stocktake.core.text import plural
from stocktake.core.units import NULL_KEY, Units
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.snapshot import TableRewritten
from stocktake.detect.outcome import Check, Looks, Outcome, Scope
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
_MOST_LOOKS = 6
_MOST_ATTEMPTS = 3
# A semicolon with only comments after it. Quotes and comments, which may hold one, match first and are kept.
_TERMINATOR = re.compile(
    r"""(\b[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\2|--[^\n]*|/\*.*?\*/)"""
    r"|;(?:[\s;]|--[^\n]*|/\*.*?\*/)*+\Z",
    re.DOTALL,
)


def checks(site: Site) -> list[Check]:
    return [
        Check(f"check {name}", (Scope(name, "check"),), partial(_run, site.reader, name, settings))
        for name, settings in site.config.check.items()
    ]


def _run(reader: Reader, name: str, settings: CheckSettings) -> Looks:
    if settings.function:
        condition, source = "function_check", _call(reader, settings.function)
    else:
        condition, source = "sql_check", configured(_TERMINATOR.sub(r"\1", settings.sql or ""))
    query = QUERIES["units"].format(check=source, null=NULL_KEY)
    units = _look(reader, query)
    # Rows that differ at each look are writes in flight, or a first column such as a count or a time. If the check
    # never comes back empty, its last rows are reported.
    for _ in range(_MOST_LOOKS - 1):
        if not units:
            break
        yield None
        earlier, units = units, _look(reader, query)
        if earlier.is_cut or units.is_cut:
            break
        if lasting := set(earlier.names).intersection(units.names):
            units = Units.detailed(unit for unit in units if unit.name in lasting)
            break
    summary = f"The check {name} found rows with {plural(units.count, 'distinct value')} in the first column."
    return Outcome().record(condition, Scope(name, "check"), units, summary)


def _call(reader: Reader, function: str) -> Composable:
    found = reader.rows(QUERIES["function"], function.removesuffix("()"))
    if not found:
        raise Unreadable(f"there is no function {function} that can be called without arguments")
    schema, name, returns_set = found[0]
    if not returns_set:
        raise Unreadable(f"the function {function} always returns one row; it must return SETOF or TABLE")
    return SQL("(SELECT * FROM {}())").format(Identifier(schema, name))


def _look(reader: Reader, query: Composed) -> Units:
    """A check's tables are not known in time to lock them first, so one may be rewritten while it runs."""
    for _ in range(_MOST_ATTEMPTS):
        with suppress(TableRewritten), reader.snapshot(frozen=True) as snapshot:
            return Units.detailed(snapshot.stream(query))
    raise Unreadable("its tables were truncated or rewritten each time it ran")
