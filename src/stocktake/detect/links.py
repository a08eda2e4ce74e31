"""Rows whose content links to a file or a row that is absent.

The content is parsed while it streams, and only the links are kept. Their targets are looked up afterwards, so no
transaction stays open while a disk or a bucket answers. A suspect row is then read and judged again, since an editor
may have changed the link and deleted its old target in between.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from psycopg.sql import SQL

from stocktake.db.titles import with_title
from stocktake.detect.link_sources import LinkSources
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.errors import Unreadable
from stocktake.frameworks.base import embeds_topic
from stocktake.model import EVERYTHING
from stocktake.packing import Packed, batches
from stocktake.references.links import CHUNK_ROWS, content_sql
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.units import Units

_BATCH = 50_000
_LONGEST_LINK_SHOWN = 200
_MOST_LINKS_SHOWN = 5


class _Found(NamedTuple):
    row: int  # its place in the look, since rows without a key may share a name
    unit: str
    title: str
    target: int
    value: str
    shown: str
    host: str


def checks(site: Site, registry: Registry) -> list[Check]:
    linked = LinkSources(site, registry)
    if not linked.sources:
        return []
    check = _LinkCheck(site, registry, linked)
    weight = registry.rows.table.estimated_rows
    return [Check(f"{registry.code}: links", (Scope(registry.code),), check.run, weight, may_be_shared=True)]


class _LinkCheck:
    def __init__(self, site: Site, registry: Registry, linked: LinkSources) -> None:
        self._site, self._registry, self._linked = site, registry, linked
        self._scope, self._outcome = Scope(registry.code), Outcome()
        self._failed: set[int] = set()
        self._own_hosts = {""}

    def run(self) -> Looks:
        code, outcome = self._scope.code, self._outcome
        for number, embeds in enumerate(self._linked.embeds):
            embeds.prepare(self._site.memory.recall(embeds_topic(number, code)))
        links = self._read(None)
        outcome.tallies[code].checked["link"] += len(links)
        broken = self._broken(links)
        self._fail_implausible_targets()
        units = self._units(broken)
        del links, broken  # other checks run during the pause
        if units:
            yield {f"broken_link:{code}": units.names}
            units = self._units(self._broken(self._read(units)))
        for number, embeds in enumerate(self._linked.embeds):
            outcome.remember(embeds_topic(number, code), embeds.learnt())
        outcome.tallies[code].left_out += self._linked.left_out
        summary = f"{counted(units, 'row', f'of {code} has', f'of {code} have')} a broken link."
        examples = [f"{unit.name}: {unit.detail}" for unit in units.first(5)]
        covered = None if self._failed else EVERYTHING
        return outcome.record("broken_link", self._scope, units, summary, covered=covered, examples=examples)

    def _read(self, suspects: Units | None) -> Packed[_Found]:
        """The links of the suspects, or of all rows. Those of one row lie together."""
        rows, links = self._registry.rows.about(*(each.column.sql for each in self._linked.sources)), Packed(_Found)
        contents = [content_sql(source.column, source.markers) for source in self._linked.sources]
        near, parameters = rows.near(suspects.names) if suspects and suspects.count <= _BATCH else (SQL("true"), [])
        where = SQL("{} AND coalesce({}) IS NOT NULL").format(near, SQL(", ").join(contents))
        wanted = set(suspects.names) if suspects and rows.has_unique_names and not suspects.is_cut else None
        with self._site.reader.snapshot(rows.table) as snapshot:
            queries = (
                rows.select(rows.unit, rows.title, *contents, where=where, part=p) for p in snapshot.parts(rows.table)
            )
            fetched = (row for query in queries for row in snapshot.stream(query, *parameters, chunk_rows=CHUNK_ROWS))
            links.extend(
                (number, unit, title, *link)
                for number, (unit, title, *texts) in enumerate(fetched)
                if wanted is None or unit in wanted
                for source, text in zip(self._linked.sources, texts, strict=True)
                for link in set(source.links_in(text or ""))
            )
        return links

    def _broken(self, links: Packed[_Found]) -> Packed[_Found]:
        broken = Packed(_Found)
        for batch in batches(links, _BATCH):
            values = defaultdict(set)
            for link in batch:
                values[link.target].add(link.value)
            absent = {target: self._ask(target, each) for target, each in values.items()}
            broken.extend(link for link in batch if link.value in absent[link.target])
            self._own_hosts.update(link.host for link in batch if link.value not in absent[link.target])
        return broken

    def _units(self, broken: Packed[_Found]) -> Units:
        """The rows of these links, less the links that may be another site's."""
        doubtful = {link.value for link in broken if link.host not in self._own_hosts}
        ours = (
            {value for embeds in self._linked.embeds for value in embeds.once_existed(doubtful)} if doubtful else set()
        )

        def is_fault(link: _Found) -> bool:
            is_ours = link.host in self._own_hosts or link.value in ours
            if not is_ours:
                self._linked.note_other_host(link.host)
            return is_ours and link.target not in self._failed

        rows = groupby(filter(is_fault, broken), lambda link: (link.row, link.unit, link.title))
        units = ((unit, with_title(_in_words(links), title)) for (_, unit, title), links in rows)
        return Units.detailed(self._registry.rows.numbered(units))

    def _fail_implausible_targets(self) -> None:
        for number, target in enumerate(self._linked.targets):
            try:
                target.require_plausible()
            except Unreadable as error:
                self._fail(number, error)

    def _ask(self, target: int, values: set[str]) -> set[str]:
        """A target that cannot be read spares the others. Its links count as absent here, and are dropped later."""
        try:
            return values if target in self._failed else self._linked.targets[target].absent(values)
        except Unreadable as error:
            self._fail(target, error)
            return values

    def _fail(self, target: int, error: Unreadable) -> None:
        self._failed.add(target)
        self._outcome.fail(self._scope, error)


def _in_words(links: Iterable[_Found]) -> str:
    shown = sorted({link.shown[:_LONGEST_LINK_SHOWN] for link in links})
    more = f" and {len(shown) - _MOST_LINKS_SHOWN:,} more" if len(shown) > _MOST_LINKS_SHOWN else ""
    return f"links to {', '.join(shown[:_MOST_LINKS_SHOWN])}{more}"
