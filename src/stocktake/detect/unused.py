"""`unused_row`: rows that nothing refers to, and whose files and key no other row mentions.

What refers to a row is cheap to find, so that is asked first, and the database is searched for the remaining rows
only. Cleanup asks the same questions again before it removes a row.
"""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain

from stocktake.core.errors import ConfigError, Refused, Unreadable, unless_unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.model import Coverage
from stocktake.core.packing import Packed, Text, batches
from stocktake.core.paths import base_name, folder_of, stem_of
from stocktake.core.text import rough_size, some_of
from stocktake.core.units import Unit, Units, file_unit, key_parts
from stocktake.db.tables import with_title
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.outcome import Check, Outcome, Scope, counted
from stocktake.detect.row_references import RowReferences
from stocktake.files.mentions.columns import text_sources
from stocktake.files.mentions.names import LONG_STEM
from stocktake.files.mentions.ruled_values import files_fitting, files_of, for_all_rows, owns_as_rule
from stocktake.files.mentions.search import DatabaseSearch, SearchResult, SoughtName, describe_unreadable
from stocktake.files.rules import FileRule, LinkRule, Rule
from stocktake.files.spellings import OR
from stocktake.files.wildcards import is_pattern
from stocktake.integrations.file_store import FileStore
from stocktake.integrations.quarantined import in_quarantine
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

ROWS_AT_ONCE = 100_000  # each such batch takes one search of the database

# For each root, the rows of each path. None stands for no root: a key, or the name of a file that lies elsewhere.
_RowsByName = defaultdict[FileStore | None, dict[str, tuple[str, ...]]]


def checks(site: Site, registry: Registry) -> list[Check]:
    table = registry.rows.table
    if table.kind not in "rp" or table.is_partition:
        raise ConfigError(
            f"{registry.option}.unused needs a whole table, since no foreign key shows what uses {table.qualified}."
        )
    if not any(rule.names_files for rule in registry.settings.files):
        raise ConfigError(f"{registry.option}.unused needs `files`: it finds the rows whose files nothing uses.")
    check = partial(_check, site, registry)
    return [Check(f"{registry.code}: unused rows", (Scope(registry.code),), check, 100 * table.estimated_rows)]


def references_to(site: Site, registry: Registry, units: Collection[str]) -> dict[str, str]:
    """Those of these rows to which a foreign key or a relation refers, each with the reason. That is quick to ask."""
    return RowReferences(site, registry.rows).reasons(units, with_content=False)


def reasons_to_stay(site: Site, registry: Registry, units: Collection[str]) -> dict[str, str]:
    """Why some of these rows are not unused now. It searches the whole database, and raises if it cannot be sure."""
    if not registry.settings.unused:
        raise Refused(f"{registry.option}.unused is not set any more.")
    usage = _Usage(site, registry)
    if any(map(usage.has_short_key, units)) and (columns := usage.references.look_alikes(units)):
        raise Refused(f"No row of {registry.code} is removed yet. {_about_look_alikes(registry, columns)}")
    reasons = dict.fromkeys(set(units).difference(usage.units(units)), f"it is no longer a row of {registry.code}")
    reasons |= usage.references.reasons(units)
    for batch in batches((unit for unit in units if unit not in reasons), ROWS_AT_ONCE):
        mentioned, result = usage.mentioned(batch, budget=None)
        result.require_complete("A row is removed only if no table mentions it")
        reasons |= mentioned
    for unit, row in usage.described([unit for unit in units if unit not in reasons]):
        if row.is_pending:
            reasons[unit] = "its file is within the grace period"
    return reasons


def existing_files(site: Site, registry: Registry, units: Collection[str]) -> dict[str, list[str]]:
    """The addresses of these rows' files that exist, with those of `owns` and `derived`, and their renditions."""
    files = defaultdict(list)
    for store, rows_by_path in _Usage(site, registry).files(list(units)).items():
        if store is None:
            continue
        for path, _ in store.inspector(len(rows_by_path)).existing(rows_by_path):
            for unit in rows_by_path[path]:
                files[unit].append(store.location + path)
    return dict(files)


@dataclass
class _UnusedRow:
    """What is told about an unused row. Its files are those that are its own and exist."""

    title: str = ""
    files: dict[str, int] = field(default_factory=dict)  # the size for each path
    modified: float = 0
    is_pending: bool = False

    @property
    def detail(self) -> str:
        if not self.files:
            return with_title("has no file", self.title)
        more = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
        size, day = rough_size(sum(self.files.values())), datetime.fromtimestamp(self.modified, UTC).date()
        return with_title(f"{file_unit(next(iter(self.files)))}{more}, {size}, from {day}", self.title)


class _Usage:
    """The questions about one registry's rows."""

    def __init__(self, site: Site, registry: Registry) -> None:
        self._site, self._registry = site, registry
        self._every_root = roots(site)
        self._rules = [
            (root, rule)
            for root in self._every_root
            for rule in root.rules
            if rule.code == registry.code and rule.settings.names_files
        ]
        if not self._rules:
            raise Refused(f"{registry.code} no longer has `files`.")
        self._rows = self._rules[0][1].query.rows
        self.references = RowReferences(site, self._rows)

    def units(self, among: Collection[str]) -> Iterator[str]:
        """Some of the registry's rows, with all of `among` that exist."""
        rows = self._rows
        near, parameters = rows.near(list(among))
        with self._site.reader.snapshot(rows.table) as snapshot:
            for (unit,) in rows.stream(snapshot, rows.unit, where=near, parameters=parameters):
                yield unit

    def has_short_key(self, unit: str) -> bool:
        return not self._long_keys(unit)

    def _long_keys(self, unit: str) -> list[str]:
        if len(unit) < LONG_STEM or not self._rows.key:
            return []
        return [part for part in key_parts(unit, len(self._rows.key)) if part and len(part) >= LONG_STEM]

    def files(self, units: Sequence[str]) -> _RowsByName:
        """Every path that these rows have or own, whether or not it exists, with its rows."""
        files: _RowsByName = defaultdict(dict)
        for root, rule in self._rules:
            root.require_mounted()
            if rule.settings.expects_a_file:
                _add_files(files, for_all_rows(rule), units)
            if rule.settings.owns:
                _add_files(files, for_all_rows(owns_as_rule(rule)), units)
        for root in dict.fromkeys(root for root, _ in self._rules):
            if root.derived:
                _add_derived_files(files[root.store], root)
        wanted = set(units)
        for unit, path in self.references.rendition_files(units):
            if unit in wanted:
                files[self._rules[0][0].store][path] = (unit,)
        return files

    @cached_property
    def _bookkeeping(self) -> set[str]:
        """The tables that name a row or its file without using it: its renditions, and its birth record."""
        tables = {each.table.qualified for each in self.references.dependents if each.file_column}
        if (births := self._site.config.births) and (table := self._site.inventory.find(births.table)):
            tables.add(table.qualified)
        return tables

    @cached_property
    def _referred_addresses(self) -> Fingerprints:
        """The files that links lead to, and those that other tables' rules name.

        The search would miss one whose path a template puts together, or whose column `mentions.skip` names.
        """
        no_users = {self._rows.table.qualified, *self._bookkeeping, *(log.table for log in self._site.skipped_mentions)}
        rules: set[Rule] = {rule for root in self._every_root for rule in root.here if isinstance(rule, LinkRule)}
        for root, _ in self._rules:
            for around in root.rules_around:
                if around.registry.has_rows and around.registry.rows.table.qualified not in no_users:
                    rules.add(around)
        referred = Fingerprints()
        for rule in rules:
            for _, addresses in rule.addresses():
                referred.update(addresses)
        return referred

    def mentioned(self, units: Sequence[str], budget: int | None) -> tuple[dict[str, str], SearchResult]:
        """Those of these rows whose file or key another row mentions, each with the reason."""
        rows_of, reasons = self.files(units), dict[str, str]()
        for store, rows_by_path in rows_of.items():
            if store and self._referred_addresses:
                for path, rows in rows_by_path.items():
                    if store.location + path in self._referred_addresses:
                        reasons.update(dict.fromkeys(rows, "a link or another table's rule leads to its file"))
        for unit in units:
            for key in self._long_keys(unit):
                rows_of[None][key] = (*rows_of[None].get(key, ()), unit)
        sources = text_sources(self._site, with_numbers=any(map(str.isdigit, rows_of[None])))
        sources = [source for source in sources if source.head not in self._bookkeeping]
        search = DatabaseSearch(self._site, sources, budget, for_removal=True, registry=self._registry.code)
        result = search.run(_sought_names(rows_of))
        for found_in, mentions in result.mentions.items():
            for mention in mentions:
                for unit in rows_of[found_in][mention.path]:
                    reasons[unit] = f"{mention.table}.{mention.column} mentions it"
        return reasons, result

    def described(self, units: Iterable[str]) -> Iterator[tuple[str, _UnusedRow]]:
        for batch in batches(units, ROWS_AT_ONCE):
            rows = {unit: _UnusedRow() for unit in batch}
            for root, rule in self._rules:
                own = for_all_rows(rule if rule.settings.expects_a_file else owns_as_rule(rule))
                for claim, files in files_of(own, list(own.expected(batch))):
                    row = rows[claim.unit]
                    row.title = claim.title
                    row.is_pending |= claim.is_recent
                    for path, facts in files.items():
                        row.files[path] = facts.size
                        row.modified = max(row.modified, facts.modified)
                        row.is_pending |= facts.is_recent(rule.grace)
                root.require_mounted()
            yield from rows.items()


def _sought_names(rows_of: _RowsByName) -> Iterator[SoughtName]:
    for store, rows_by_name in rows_of.items():
        for name, rows in rows_by_name.items():
            yield SoughtName(store, name, rows[0] if len(rows) == 1 else "")


def _add_files(files: _RowsByName, rule: FileRule, units: Sequence[str]) -> None:
    """Add what one rule says of these rows' files."""
    asked = set(units)
    claims = [claim for claim in rule.current_claims(units) if claim.wanted and claim.unit in asked]
    places_of_each = rule.places_of_all([claim.wanted for claim in claims])
    fitting = files_fitting(rule, filter(is_pattern, chain.from_iterable(places_of_each)))
    shared: defaultdict[tuple[FileStore | None, str], set[str]] = defaultdict(set)
    for claim, places in zip(claims, places_of_each, strict=True):
        store: FileStore | None = rule.store
        if not places:  # the file lies outside the root, as on a CDN, and a page may name it all the same
            store, places = None, [base_name(each) for each in claim.wanted.split(OR) if not is_pattern(each)]
        for place in filter(None, places):
            for path in fitting.get(place, (place,)):
                if files[store].setdefault(path, (claim.unit,)) != (claim.unit,):
                    shared[store, path].add(claim.unit)
    for (store, path), others in shared.items():
        files[store][path] = tuple(others.union(files[store][path]))


def _add_derived_files(rows_by_path: dict[str, tuple[str, ...]], root: Root) -> None:
    """A thumbnail goes with the original of its stem in its own folder, and failing that with each one of that stem."""
    originals: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)
    for path, rows in rows_by_path.items():
        originals[folder_of(path), stem_of(path)] += rows
        originals[None, stem_of(path)] += rows
    rows_by_stem = {place: tuple(set(rows)) for place, rows in originals.items()}
    for path, _ in root.store.listing(root.is_ignored):
        for stem in root.stems_of(path):
            rows_of_stem = rows_by_stem.get((folder_of(path), stem)) or rows_by_stem.get((None, stem))
            if rows_of_stem and not in_quarantine(path):
                rows_by_path.setdefault(path, rows_of_stem)


def _check(site: Site, registry: Registry) -> Outcome:
    outcome = Outcome()
    scope = Scope(registry.code)
    with unless_unreadable(lambda error: outcome.fail(scope, f"its unused rows are not checked, because {error}")):
        _record(site, registry, _Usage(site, registry), outcome)
    return outcome


def _unmentioned_rows(site: Site, usage: _Usage) -> Iterator[str]:
    for batch in batches(usage.references.not_found(), ROWS_AT_ONCE):
        yield from _unmentioned_among(site, usage, batch)


def _unmentioned_among(site: Site, usage: _Usage, batch: Sequence[str]) -> list[str]:
    mentioned, result = usage.mentioned(batch, None if site.deep else site.config.mentions.budget)
    if result.unreadable:
        raise Unreadable(f"{describe_unreadable(result.unreadable)}. Mend that, or add it to `mentions.skip`")
    if result.over_budget:
        raise Unreadable(
            f"the search for mentions reached `mentions.budget` before it had read "
            f"{some_of(sorted(result.over_budget))}. Raise that, or pass --deep"
        )
    return [unit for unit in batch if unit not in mentioned]


def _record(site: Site, registry: Registry, usage: _Usage, outcome: Outcome) -> None:
    suspects = Packed(Text, zip(_unmentioned_rows(site, usage))).column("text")
    # A row may have come into use, or been deleted, during the search.
    still_unused = Fingerprints(usage.references.not_found() if suspects else ())
    unused, pending, total_bytes = Packed(Unit), Packed(Text), 0
    for unit, row in usage.described(each for each in suspects if each in still_unused):
        if row.is_pending:
            pending.extend([(unit,)])
        else:
            unused.extend([(unit, row.detail)])
            total_bytes += sum(row.files.values())
    units, code = Units.detailed(unused), registry.code
    summary = (
        f"{counted(units, 'row', f'of {code} is', f'of {code} are')} not used by anything in the database, "
        f"with {rough_size(total_bytes)} of files."
    )
    evidence: dict[str, object] = {"bytes": total_bytes}
    if any(map(usage.has_short_key, units.names)):
        summary += " The key is too short to be searched for, so a use of it inside JSON or text would not be seen."
        if columns := usage.references.look_alikes(units.names):
            summary += f" {_about_look_alikes(registry, columns)}"
            evidence["columns_without_relation"] = columns
    covered = Coverage.all_but(Units.of(pending.column("text")))
    outcome.record(
        "unused_row",
        Scope(code),
        units,
        summary,
        covered=covered,
        next_action=_advice(registry),
        repair=None,
        **evidence,
    )


def _about_look_alikes(registry: Registry, columns: Sequence[str]) -> str:
    return (
        f"These columns look like references to {registry.code}, and have no relation: {some_of(columns)}. Give each "
        "a relation or, if it is no such reference, add it to `mentions.skip`."
    )


def _advice(registry: Registry) -> str:
    caution = "Code may use a row that the database never names, so check each one."
    if not registry.settings.remove:
        return f"{caution} Remove them in the application, or give {registry.option} a `remove` statement."
    issue = shlex.quote(f"unused_row:{registry.code}")
    return f"{caution} For a plan, run `stocktake plans propose {issue} --action remove_rows --match ROW --by NAME`."
