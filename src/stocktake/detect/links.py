"""Rows whose content links to a file or a row that is absent.

The content is parsed while it streams, and only the links are kept. Their targets are looked up afterwards, so no
transaction stays open while a disk or a bucket answers. A suspect row is then read and judged again, since an editor
may have changed the link and deleted its old target in between.

A host is the site's if a rule names it, or if any row's link on it leads to a file. Links on other hosts are counted
as not checked.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from psycopg.sql import SQL

from stocktake.core.config.registry import LinkSettings, split_column
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import EVERYTHING
from stocktake.core.packing import Packed, batches
from stocktake.core.text import plural, printable
from stocktake.core.units import Units
from stocktake.db.tables import Column, with_title
from stocktake.detect.files.roots import roots_of
from stocktake.detect.link_targets import Files, Keys, Target
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.files.link_parser import without_query
from stocktake.files.links import CHUNK_ROWS, content_column, content_sql, links_of, marker
from stocktake.files.spellings import host_of
from stocktake.frameworks.base import Embeds, embeds_topic
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

_BATCH = 50_000
_LONGEST_LINK_SHOWN = 200
_MOST_LINKS_SHOWN = 5
_MOST_HOSTS_SHOWN = 3
_LONGEST_HOST = 100
_MOST_HOSTS_SOUGHT = 20  # in other registries' content; with more, all of its links are read
_SHORTEST_TELLING_KEY = 16  # any site may have a row 12, so a link to it says nothing about its host


class _LinkInText(NamedTuple):
    target: int  # a place in `_LinkSources.targets`
    value: str
    shown: str
    host: str  # without a port; empty if the link is relative


class _LinkInRow(NamedTuple):
    row: int  # its place in the look, since rows without a key may share a name
    unit: str
    title: str
    target: int
    value: str
    shown: str
    host: str


class _LinkColumn(NamedTuple):
    column: Column
    markers: Sequence[str]
    links_in: Callable[[str], Iterator[_LinkInText]]


def checks(site: Site, registry: Registry) -> list[Check]:
    embeds = [given.embeds for given in site.framework_rules.get(registry.code, []) if given.embeds]
    sources = _LinkSources(site, registry, embeds)
    if not sources.columns:
        return []
    check = _LinkCheck(site, registry, sources)
    weight = registry.rows.table.estimated_rows
    return [Check(f"{registry.code}: links", (Scope(registry.code),), check.run, weight, may_be_shared=True)]


class _LinkSources:
    """The columns of a registry that hold links, by its rules or by its framework, and what those links lead to.

    Making it raises ConfigError for a wrong rule, and reads no rows.
    """

    def __init__(self, site: Site, registry: Registry, embeds: Sequence[Embeds]) -> None:
        self._site, self._registry, self.embeds = site, registry, embeds
        self._key_targets: dict[tuple[str, ...], int] = {}
        self.targets: list[Target] = []  # a framework's are added as its content turns out to need them
        self.columns = [self._of_rule(rule) for rule in registry.settings.links]
        self.unreadable: list[str] = []
        for each in embeds:
            for name in each.columns:
                column = registry.rows.table.columns[name]
                if column.readable:
                    self.columns.append(self._of_framework(each, column))
                else:
                    self.unreadable.append(name)

    def _of_rule(self, rule: LinkSettings) -> _LinkColumn:
        site, option = self._site, f"{self._registry.option}.links"
        column, target = content_column(self._registry.rows.table, rule, f"{option}.column"), len(self.targets)
        if rule.to:
            table_name, column_name = split_column(rule.to)
            if table := site.inventory.find(table_name):
                table.column(column_name, f"{option}.to")
            self.targets.append(Keys(site, [rule.to], in_url=True))
        else:
            roots = roots_of(site, self._registry.code)
            self.targets.append(Files(next(root for root in roots if rule.root in [each.root for each in root.here])))

        def links_in(text: str) -> Iterator[_LinkInText]:
            for link, rest in links_of(rule, text):
                if rule.to or link.surely_names_a_file:
                    shown = without_query(link.written)  # a query may hold a signature
                    yield _LinkInText(target, rest, shown, _without_port(link.host))

        return _LinkColumn(column, [marker(rule)], links_in)

    def _of_framework(self, embeds: Embeds, column: Column) -> _LinkColumn:
        def links_in(text: str) -> Iterator[_LinkInText]:
            for found in embeds.references(column.name, text):
                if found.targets not in self._key_targets:
                    self._key_targets[found.targets] = len(self.targets)
                    self.targets.append(Keys(self._site, found.targets, in_url=False))
                yield _LinkInText(self._key_targets[found.targets], found.value, found.link, _without_port(found.host))

        return _LinkColumn(column, embeds.markers, links_in)

    def read(self, suspects: Units | None = None, holding: Sequence[str] = ()) -> Packed[_LinkInRow]:
        """The links of the suspects or of all rows, in values that hold one of `holding`. A row's lie together."""
        rows, links = self._registry.rows.about(*(each.column.sql for each in self.columns)), Packed(_LinkInRow)
        contents = [content_sql(each.column, holding or each.markers) for each in self.columns]
        near, parameters = rows.near(suspects.names) if suspects and suspects.count <= _BATCH else (SQL("true"), [])
        where = SQL("{} AND coalesce({}) IS NOT NULL").format(near, SQL(", ").join(contents))
        wanted = set(suspects.names) if suspects and rows.has_unique_names and not suspects.is_cut else None
        query = rows.select(rows.unit, rows.title, *contents, where=where)
        with self._site.reader.snapshot(rows.table) as snapshot:
            for number, (unit, title, *texts) in enumerate(snapshot.read(query, *parameters, chunk_rows=CHUNK_ROWS)):
                if wanted is None or unit in wanted:
                    for column, text in zip(self.columns, texts, strict=True):
                        links.extend((number, unit, title, *link) for link in set(column.links_in(text or "")))
        return links

    def shows_its_host(self, link: _LinkInRow) -> bool:
        """Whether a link that leads to something shows its host to be the site's."""
        return isinstance(self.targets[link.target], Files) or len(without_query(link.value)) >= _SHORTEST_TELLING_KEY


class _LinkCheck:
    def __init__(self, site: Site, registry: Registry, sources: _LinkSources) -> None:
        self._site, self._registry, self._sources = site, registry, sources
        self._scope, self._outcome = Scope(registry.code), Outcome()
        self._failed: set[int] = set()
        self._own_hosts = {"", *_named_hosts(site)}

    def run(self) -> Looks:
        code, outcome, sources = self._scope.code, self._outcome, self._sources
        for number, embeds in enumerate(sources.embeds):
            embeds.prepare(self._site.memory.recall(embeds_topic(number, code)))
        units = self._first_look()
        if units:
            yield {f"broken_link:{code}": units.names}
            units = self._units(self._broken(sources.read(units)))
        for number, embeds in enumerate(sources.embeds):
            outcome.remember(embeds_topic(number, code), embeds.learnt())
        for name in sources.unreadable:
            outcome.tallies[code].left_out.append(f"This role may not read {name}, so its links are not checked.")
        summary = f"{counted(units, 'row', f'of {code} has', f'of {code} have')} a broken link."
        examples = [f"{unit.name}: {unit.detail}" for unit in units.first(5)]
        covered = None if self._failed else EVERYTHING
        return outcome.record("broken_link", self._scope, units, summary, covered=covered, examples=examples)

    def _first_look(self) -> Units:
        links = self._sources.read()
        broken = self._broken(links)
        if doubtful := set(broken.column("host")) - self._own_hosts:
            self._own_hosts |= _hosts_shown_elsewhere(self._site, self._registry, doubtful)
        self._fail_implausible_targets(links, broken)
        external = Counter(host for host in links.column("host") if host not in self._own_hosts)
        tally = self._outcome.tallies[self._scope.code]
        tally.checked["link"] += len(links) - external.total()
        if external:
            hosts = sorted(host[:_LONGEST_HOST] for host, _ in external.most_common(_MOST_HOSTS_SHOWN))
            tally.left_out.append(
                f"Not checked: {plural(external.total(), 'link')} on other sites' hosts, such as "
                f"{printable(', '.join(hosts))}. A host of this site belongs in `hosts`."
            )
        return self._units(broken)

    def _broken(self, links: Packed[_LinkInRow]) -> Packed[_LinkInRow]:
        """The links that lead nowhere, on whatever host. The others may show their host to be the site's."""
        broken = Packed(_LinkInRow)
        for batch in batches(links, _BATCH):
            absent = {target: self._ask(target, values) for target, values in _by_target(batch).items()}
            broken.extend(link for link in batch if link.value in absent[link.target])
            for link in batch:
                is_news = link.host not in self._own_hosts and link.value not in absent[link.target]
                if is_news and self._sources.shows_its_host(link):
                    self._own_hosts.add(link.host)
        return broken

    def _units(self, broken: Packed[_LinkInRow]) -> Units:
        """The rows of these links, less the links that may be another site's."""
        once_ours: set[str] = set()
        if doubtful := {link.value for link in broken if link.host not in self._own_hosts}:
            for embeds in self._sources.embeds:
                once_ours |= embeds.once_existed(doubtful)

        def is_fault(link: _LinkInRow) -> bool:
            return (link.host in self._own_hosts or link.value in once_ours) and link.target not in self._failed

        rows = groupby(filter(is_fault, broken), lambda link: (link.row, link.unit, link.title))
        units = ((unit, with_title(_in_words(links), title)) for (_, unit, title), links in rows)
        return Units.detailed(self._registry.rows.numbered(units))

    def _fail_implausible_targets(self, links: Packed[_LinkInRow], broken: Packed[_LinkInRow]) -> None:
        if absent := self._count_targets(broken):
            linked = self._count_targets(links)
            for number in absent.keys() - self._failed:
                try:
                    self._sources.targets[number].require_plausible(linked[number], absent[number])
                except Unreadable as error:
                    self._fail(number, error)

    def _count_targets(self, links: Iterable[_LinkInRow]) -> Counter[int]:
        """About how many different files or rows the site's own links name in each target."""
        counts: Counter[int] = Counter()
        for batch in batches((link for link in links if link.host in self._own_hosts), _BATCH):
            for target, values in _by_target(batch).items():
                counts[target] += len(set(map(without_query, values)))
        return counts

    def _ask(self, target: int, values: set[str]) -> set[str]:
        """A target that cannot be read spares the others. Its links count as absent here, and are dropped later."""
        try:
            return values if target in self._failed else self._sources.targets[target].absent(values)
        except Unreadable as error:
            self._fail(target, error)
            return values

    def _fail(self, target: int, error: Unreadable) -> None:
        self._failed.add(target)
        self._outcome.fail(self._scope, error)


def _named_hosts(site: Site) -> Iterator[str]:
    for registry in site.registries.values():
        for link_rule in registry.settings.links:
            yield from map(_without_port, link_rule.hosts)
        for file_rule in registry.settings.files:
            yield from map(host_of, file_rule.strip_prefix)


def _hosts_shown_elsewhere(site: Site, registry: Registry, hosts: Collection[str]) -> set[str]:
    """Those of these hosts on which a link in another registry leads to a file."""
    shown: set[str] = set()
    for other in site.registries.values():
        if other is registry or not other.settings.links:
            continue
        with suppress(Unreadable, ConfigError):  # its own check reports that
            sources = _LinkSources(site, other, embeds=())
            links = sources.read(holding=sorted(hosts) if len(hosts) <= _MOST_HOSTS_SOUGHT else ())
            telling = (link for link in links if link.host in hosts and sources.shows_its_host(link))
            for batch in batches(telling, _BATCH):
                absent = {target: sources.targets[target].absent(each) for target, each in _by_target(batch).items()}
                shown.update(link.host for link in batch if link.value not in absent[link.target])
    return shown


def _without_port(host: str) -> str:
    return host and host_of(f"//{host}")


def _by_target(links: Iterable[_LinkInRow]) -> dict[int, set[str]]:
    values = defaultdict(set)
    for link in links:
        values[link.target].add(link.value)
    return values


def _in_words(links: Iterable[_LinkInRow]) -> str:
    shown = sorted({link.shown[:_LONGEST_LINK_SHOWN] for link in links})
    more = f" and {len(shown) - _MOST_LINKS_SHOWN:,} more" if len(shown) > _MOST_LINKS_SHOWN else ""
    return f"links to {', '.join(shown[:_MOST_LINKS_SHOWN])}{more}"
