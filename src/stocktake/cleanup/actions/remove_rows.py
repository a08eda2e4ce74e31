"""`remove_rows`: runs the site's `remove` statement for rows that nothing uses, or whose file is gone for good.

It cannot be undone, so each row is asked about three times: in full when the plan is made and before its first batch,
and briefly just before its own statement. A removed row's files become abandoned, and go through the quarantine.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

from psycopg.sql import SQL, Composable

from stocktake.cleanup.actions.base import DatabaseAction, Item, Proposal, live, settings_of
from stocktake.cleanup.actions.quarantine import current_roots
from stocktake.cleanup.actions.register_by_sql import MOST_SAVEPOINTS, execute_for_unit
from stocktake.cleanup.actions.restore_search import known_copies
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused
from stocktake.core.packing import batches
from stocktake.core.text import plural, printable
from stocktake.core.units import Unit, file_unit
from stocktake.db.inventory import foreign_keys, tables_with_same_rows
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import holds_secrets
from stocktake.db.write import Change
from stocktake.detect import unused
from stocktake.detect.files.abandoned import files_seen
from stocktake.detect.files.roots import Root
from stocktake.files.mentions.ruled_values import for_all_rows
from stocktake.files.rule_query import columns_named
from stocktake.files.rules import FileRule
from stocktake.files.spellings import OR
from stocktake.files.wildcards import show
from stocktake.integrations.quarantined import kept_path, quarantine_names
from stocktake.site.registries import count_rows
from stocktake.store.issues.lookup import StoredFinding

_UNITS_IN_A_QUERY = 20_000
_GONE = "it is no longer a row of the registry"
_WITHHELD = "(withheld)"
Values = dict[str, str | None]  # a row's columns, as text


class RemoveRows(DatabaseAction):
    title = "Remove the rows"
    takes_match = True
    batch_size = MOST_SAVEPOINTS
    _staying: Mapping[str, str]  # the rows that had to stay before the first batch, and why
    _values: Mapping[str, list[Values]]  # of the batch's rows, from before the last look at their files

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        settings = settings_of(config, issue)
        if not issue.units_kept:
            return f"{issue.coalesce_key} is about a stored count, and names no row."
        if settings is None or not settings.remove:
            return f"Set `remove` under [registry.{issue.entity_code}] to say how a row is removed."
        return None

    @abstractmethod
    def _reasons_to_stay(self, units: Sequence[str]) -> dict[str, str]:
        """Everything that speaks for a row, however long it takes to find out."""

    def _last_look(self, units: Sequence[str]) -> dict[str, str]:
        """The same, as far as it is quick to ask for one batch."""
        return {}

    def _look_under_lock(self, units: Sequence[str]) -> dict[str, str]:
        """What is asked once the batch's rows are locked. It must not wait for a disk."""
        return {}

    @cached_property
    def _statement(self) -> str:
        if statement := self.context.registry.settings.remove:
            return statement
        raise Refused(f"{self.context.registry.code} no longer has `remove`.")

    @cached_property
    def _rows(self) -> Rows:
        registry = self.context.registry
        if not registry.rows.key:
            raise Refused(f"{registry.rows.table.qualified} has no key. Set `key` under [registry.{registry.code}].")
        return registry.rows

    def _rules(self) -> list[tuple[Root, FileRule]]:
        """Raises while a root may be unmounted."""
        code = self.context.registry.code
        return [(root, rule) for root in current_roots(self.context) for rule in root.rules if rule.code == code]

    def target(self) -> Mapping[str, str | None]:
        key = ", ".join(column.name for column in self._rows.key)
        return {"remove": self._statement, "table": self._rows.table.qualified, "key": key}

    def propose(self, units: Sequence[str]) -> Proposal:
        rows, files = self._rows, self._files_named(units)
        staying = self._reasons_to_stay(units)
        with self.site.reader.snapshot(rows.table) as snapshot:
            titles = _read(snapshot, rows, units, {"title": rows.title})
            scope_size, _ = count_rows(snapshot, rows)
            preview = [*self._statement.splitlines(), *self._cascades(snapshot)]
        items, left_out = [], []
        for unit in units:
            if reason := _unless_one(titles[unit]) or staying.get(unit):
                left_out.append(Unit(unit, reason))
            else:
                about = ", ".join(filter(None, [titles[unit][0]["title"], *files[unit]]))
                items.append(Item(unit, f"remove ({about})" if about else "remove", {"files": files[unit]}))
        return Proposal(
            f"Run the site's `remove` statement for {plural(len(items), 'row')} of {rows.table.qualified}. "
            "The plan keeps each row's values.",
            items,
            undoable=False,
            removes=len(items),
            scope_size=scope_size,
            preview=preview,
            unmendable=left_out,
        )

    def _files_named(self, units: Sequence[str]) -> defaultdict[str, list[str]]:
        """What each row says of its own files. That tells it from a later row with the same key."""
        asked, files = set(units), defaultdict(list)
        for _, rule in self._rules():
            for claim in for_all_rows(rule).current_claims(units):
                if claim.unit in asked and claim.wanted:
                    files[claim.unit].append(printable(" or ".join(map(show, claim.wanted.split(OR)))))
        for names in files.values():
            names.sort()
        return files

    def _cascades(self, snapshot: Snapshot) -> Iterator[str]:
        """Sentences about the other tables that a delete changes."""
        referring = defaultdict(list)
        for key in foreign_keys(snapshot):
            referring[key.target_oid].append(key)
        reached, deleted, cleared = list(tables_with_same_rows(snapshot, self._rows.table)), set[str](), set[str]()
        for oid in reached:
            for key in referring[oid]:
                table = self.site.inventory.by_oid(key.table_oid)
                name = table.qualified if table else f"the table with oid {key.table_oid}"
                if key.on_delete == "c":
                    deleted.add(name)
                    if key.table_oid not in reached:
                        reached.append(key.table_oid)
                elif key.on_delete in ("n", "d"):
                    cleared.update(f"{name}.{column}" for column in key.columns)
        if deleted:
            yield f"A delete cascades into {', '.join(sorted(deleted))}. The plan does not keep those rows."
        if cleared:
            yield f"A delete clears {', '.join(sorted(cleared))}."

    def prepare(self, items: Iterator[Item]) -> None:
        self._staying = self._reasons_to_stay([item.unit for item in items])

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        units = [item.unit for item in items]
        with self.site.reader.snapshot(self._rows.table) as snapshot:
            self._values = self._read_values(snapshot, units)
        files, staying = self._files_named(units), self._last_look(units)
        for item in items:
            if reason := _unless_one(self._values[item.unit]) or self._staying.get(item.unit) or staying.get(item.unit):
                item.skip(reason)
            elif files[item.unit] != item.detail["files"]:
                item.skip("it names another file now")
        super().apply(items, intend)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        # No foreign key can come to refer to a locked row, so no cascade takes a row that nobody has seen.
        units = [item.unit for item in items]
        near, parameters = self._rows.near(units)
        change.execute(self._rows.select(SQL("1"), where=near) + SQL(" FOR UPDATE"), *parameters)
        locked, staying = self._read_values(change, units), self._look_under_lock(units)
        for item in items:
            if item.unit in staying:
                item.skip(staying[item.unit])
            elif locked[item.unit] != self._values[item.unit]:
                item.skip("it changed while it was checked")
        for item in live(items):
            try:
                self._remove(change, item.unit, locked[item.unit])
            except Refused as error:
                item.fail(str(error))
            else:
                item.saved = {"row": self._without_secrets(locked[item.unit][0])}

    def _without_secrets(self, values: Values) -> Values:
        """The store must hold no password or token, which a row with an avatar may have."""
        return {name: _WITHHELD if value and name in self._secret_columns else value for name, value in values.items()}

    @cached_property
    def _secret_columns(self) -> set[str]:
        """A column such as `hash` is none if it is the key, or tells of the row's file."""
        columns = self._rows.table.columns
        secret = {column.name for column in columns.values() if holds_secrets(column) and column not in self._rows.key}
        for rule in self.context.registry.settings.files:
            secret -= {rule.checksum, *columns_named(rule, columns)}
        return secret

    def _remove(self, change: Change, unit: str, before: list[Values]) -> None:
        """What the statement did is taken back unless it changed this one row."""
        with change.savepoint():
            if (count := execute_for_unit(change, self._statement, unit)) > 1:
                raise Refused(f"`remove` would change {count:,} rows for this one")
            if self._read_values(change, [unit])[unit] == before:
                raise Refused("`remove` left the row as it was")

    def _read_values(self, snapshot: Snapshot, units: Sequence[str]) -> defaultdict[str, list[Values]]:
        readable = (column for column in self._rows.table.columns.values() if column.readable)
        return _read(snapshot, self._rows, units, {each.name: SQL("{}::text").format(each.sql) for each in readable})


class RemoveUnusedRows(RemoveRows):
    needs_match = True

    def _reasons_to_stay(self, units: Sequence[str]) -> dict[str, str]:
        return unused.reasons_to_stay(self.site, self.context.registry, units)

    def _look_under_lock(self, units: Sequence[str]) -> dict[str, str]:
        return unused.references_to(self.site, self.context.registry, units)


class RemovePhantomRows(RemoveRows):
    def abandoned(self, units: Sequence[str]) -> Sequence[str]:
        """A file that is absent, and has no copy, is evidence enough."""
        return units

    def _reasons_to_stay(self, units: Sequence[str]) -> dict[str, str]:
        rules, registry = self._rules(), self.context.registry
        reasons = known_copies(self.site, registry.code, units)
        for root, rule in rules:
            if rule.settings.expects_a_file:
                for unit, path in _still_somewhere(root, files_seen(self.site, rule, units)):
                    reasons[unit] = f"a scan saw it have {file_unit(path)}, which still exists"
        for unit, addresses in unused.existing_files(self.site, registry, units).items():
            reasons[unit] = f"its file {file_unit(addresses[0])} exists"
        return reasons | self._last_look(units)

    def _last_look(self, units: Sequence[str]) -> dict[str, str]:
        asked, lacking, reasons = set(units), set(), {}
        for root, rule in self._rules():
            for claim in rule.current_claims(units):
                if claim.unit in asked and (claim.wanted or rule.settings.required):
                    lacking.add(claim.unit)
                    if claim.is_recent:
                        reasons[claim.unit] = "it changed within the grace period"
            paths: defaultdict[str, list[str]] = defaultdict(list)
            for row in for_all_rows(rule).expected(units):
                paths[row.unit] += row.paths
                if not row.paths and not row.patterns:
                    reasons[row.unit] = "it names a file outside the root, which may exist"
            reasons |= {unit: f"its file {file_unit(path)} exists" for unit, path in _existing(root, paths)}
        return dict.fromkeys(asked - lacking, "it no longer needs a file") | reasons


def _read(
    snapshot: Snapshot, rows: Rows, units: Sequence[str], expressions: Mapping[str, Composable]
) -> defaultdict[str, list[Values]]:
    """The rows that each unit names."""
    found = defaultdict(list)
    for some in batches(units, _UNITS_IN_A_QUERY):
        asked, (near, parameters) = set(some), rows.near(some)
        query = rows.select(rows.unit, *expressions.values(), where=near)
        for unit, *values in snapshot.stream(query, *parameters):
            if unit in asked:
                found[unit].append(dict(zip(expressions, values, strict=True)))
    return found


def _unless_one(rows: Sequence[Values]) -> str | None:
    if len(rows) > 1:
        return "several rows have this key"
    return None if rows else _GONE


def _existing(root: Root, paths_by_row: Mapping[str, Collection[str]]) -> Iterator[tuple[str, str]]:
    """Each row with each of its paths that holds a file."""
    paths = {path for own in paths_by_row.values() for path in own}
    found = dict(root.store.inspector(len(paths)).existing(paths))
    return ((unit, path) for unit, own in paths_by_row.items() for path in own if path in found)


def _still_somewhere(root: Root, paths_by_row: Mapping[str, Collection[str]]) -> Iterator[tuple[str, str]]:
    """The same, with the files that lie in the quarantine."""
    yield from _existing(root, paths_by_row)
    for name in quarantine_names(root.store):
        start = kept_path(name, "")
        places = {unit: [start + path for path in own] for unit, own in paths_by_row.items()}
        yield from ((unit, place.removeprefix(start)) for unit, place in _existing(root, places))
