"""Finds what the rows without a point have in common, such as a status, and words it as a `where`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.tables import Column, Table
from stocktake.db.titles import looks_secret, words
from stocktake.discover.database import Database, sql_literal

SAMPLE_ROWS = 5000
_STATE = re.compile(
    r"\b(status|state|stage|visibility|visible|(un)?published|public|private|draft|live|active|enabled|disabled|"
    r"deleted|removed|discarded|trashed|archived|hidden|approved|indexed|searchable|body|content|text)\b"
)
_WITHDRAWN = re.compile("draft|archiv|delet|trash|remov|hidden|withdr|unpubl|reject|expired", re.IGNORECASE)
_MOST_STATES = 8
_ROWS_THAT_PROVE_ANY_COLUMN = 8  # with fewer, a column that is no status may set them apart by chance


class SampledRow(NamedTuple):
    is_indexed: bool
    states: tuple[str | None, ...]


class _Test(NamedTuple):
    """One way of sorting rows: by a column's value, or by whether it has one."""

    column: Column
    by_presence: bool

    @property
    def sql(self) -> Composable:
        name = Identifier(self.column.name)
        if not self.by_presence:
            return SQL("left({}::text, 60)").format(name)
        return SQL("({} <> '')::text" if self.column.category == "S" else "({} IS NOT NULL)::text").format(name)


class Selection:
    """`expressions` give the states of a `SampledRow`."""

    def __init__(self, database: Database, table: Table, text: str | None = None) -> None:
        self._database, self._text = database, text
        self._tests = list(itertools.islice(_tests(table, text), 200))
        self.expressions = [test.sql for test in self._tests]

    def where(self, rows: Sequence[SampledRow]) -> tuple[str | None, float]:
        """The condition, if any, and the share of the rows that pass it which are indexed."""
        conditions: list[str] = []
        while len(conditions) < 3 and (best := max(self._splits(rows), key=lambda split: split[0], default=None)):
            _, place, kept = best
            conditions.append(self._worded(self._tests[place], kept, {row.states[place] for row in rows}))
            rows = [row for row in rows if row.states[place] in kept]
        return " AND ".join(conditions) or None, sum(row.is_indexed for row in rows) / max(len(rows), 1)

    def _splits(self, rows: Sequence[SampledRow]) -> Iterator[tuple[tuple[int, bool], int, set[str | None]]]:
        """How good each test is that sets unindexed rows apart, its place, and the states that it keeps."""
        for place, test in enumerate(self._tests):
            by_state: defaultdict[str | None, list[bool]] = defaultdict(list)
            for row in rows:
                by_state[row.states[place]].append(row.is_indexed)
            is_a_state = test.column.name == self._text or bool(_STATE.search(words(test.column.name)))
            if not 1 < len(by_state) <= _MOST_STATES or max(map(len, by_state.values())) < 2:
                continue
            # A few withdrawn rows that are still indexed are ghosts, and say nothing against the rule.
            shares = {state: sum(flags) / len(flags) for state, flags in by_state.items()}
            # But the points of a state that is left out will be deleted, so any other state is kept more readily.
            is_a_flag = is_a_state and (test.by_presence or test.column.base_type == "bool")
            kept = {
                state
                for state, share in shares.items()
                if share > max(shares.values()) * (0.5 if is_a_flag or _WITHDRAWN.search(state or "") else 0.1)
            }
            gain = sum(len(flags) - 2 * sum(flags) for state, flags in by_state.items() if state not in kept)
            if kept and len(kept) < len(by_state) and gain >= (1 if is_a_state else _ROWS_THAT_PROVE_ANY_COLUMN):
                # Where a status decides, a row or two that are archived and indexed are likely ghosts.
                few = {state for state in kept if _WITHDRAWN.search(state or "") and len(by_state[state]) < 3}
                yield (gain, is_a_state), place, (kept - few) or kept

    def _worded(self, test: _Test, kept: set[str | None], states: set[str | None]) -> str:
        name = self._database.quoted(test.column.name)
        if test.by_presence and test.column.category != "S":
            return f"{name} IS NOT NULL" if "true" in kept else f"{name} IS NULL"
        if test.by_presence:
            return f"{name} <> ''" if "true" in kept else f"coalesce({name}, '') = ''"
        if test.column.base_type == "bool" and kept in ({"true"}, {"false"}):
            return name if "true" in kept else f"NOT {name}" if None in states else f"{name} IS NOT TRUE"
        values = sorted(sql_literal(value) for value in kept if value is not None)
        tests = [f"{name} = {values[0]}" if len(values) == 1 else f"{name} IN ({', '.join(values)})"] if values else []
        tests += [f"{name} IS NULL"] if None in kept else []
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _tests(table: Table, text: str | None) -> Iterator[_Test]:
    for column in table.columns.values():
        if not column.readable or column.name in table.key or looks_secret(column.name):
            continue
        name = words(column.name)
        is_content = column.name == text or name.endswith(("body", "content", "text"))
        is_a_kind = bool(_STATE.search(name)) or name.endswith(("type", "kind", "lang", "language", "locale"))
        if column.category in "BE" or (column.category in "SN" and is_a_kind and not is_content):
            yield _Test(column, by_presence=False)
        elif (column.name == text or _STATE.search(name)) and column.category in "SD":
            yield _Test(column, by_presence=True)
