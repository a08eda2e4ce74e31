"""The columns of a registry that hold links, by its rules or by its framework, and what those links lead to."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stocktake.config.links import LinkSettings
from stocktake.config.relations import split_column
from stocktake.db.tables import Column
from stocktake.detect.files.roots import roots_of
from stocktake.detect.link_targets import Files, Keys, Target
from stocktake.frameworks.base import Embeds
from stocktake.references.link_parser import without_query
from stocktake.references.links import content_column, is_on_site, links_of, marker
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.text import printable

_MOST_HOSTS_SHOWN = 3
_LONGEST_HOST = 100


class _Link(NamedTuple):
    target: int  # a place in `LinkSources.targets`
    value: str
    shown: str
    host: str = ""  # set where the link may be another site's


class _Source(NamedTuple):
    column: Column
    markers: Sequence[str]
    links_in: Callable[[str], Iterator[_Link]]


class LinkSources:
    """Making it raises ConfigError for a wrong rule, and reads no rows."""

    def __init__(self, site: Site, registry: Registry) -> None:
        self._site, self._registry = site, registry
        self._key_targets: dict[tuple[str, ...], int] = {}
        self._other_hosts: set[str] = set()
        self.targets: list[Target] = []  # a framework's are added as its content turns out to need them
        self.embeds = [given.embeds for given in site.framework_rules.get(registry.code, []) if given.embeds]
        embedding = [(each, registry.rows.table.columns[name]) for each in self.embeds for name in each.columns]
        self._unreadable = [column.name for _, column in embedding if not column.readable]
        self.sources = [self._of_rule(rule) for rule in registry.settings.links]
        self.sources += [self._of_framework(each, column) for each, column in embedding if column.readable]

    @property
    def left_out(self) -> list[str]:
        sentences = [f"This role may not read {name}, so its links are not checked." for name in self._unreadable]
        if hosts := printable(", ".join(sorted(self._other_hosts))):
            sentences.append(f"Links with a host that is not in `hosts` are not checked, such as {hosts}.")
        return sentences

    def note_other_host(self, host: str) -> None:
        if len(self._other_hosts) < _MOST_HOSTS_SHOWN:
            self._other_hosts.add(host[:_LONGEST_HOST])

    def _of_rule(self, rule: LinkSettings) -> _Source:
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

        def links_in(text: str) -> Iterator[_Link]:
            for link, rest in links_of(rule, text):
                if not is_on_site(rule, link):
                    self.note_other_host(link.host)
                elif rule.to or link.surely_names_a_file:
                    yield _Link(target, rest, without_query(link.written))  # a query may hold a signature

        return _Source(column, [marker(rule)], links_in)

    def _of_framework(self, embeds: Embeds, column: Column) -> _Source:
        def links_in(text: str) -> Iterator[_Link]:
            for found in embeds.references(column.name, text):
                if found.targets not in self._key_targets:
                    self._key_targets[found.targets] = len(self.targets)
                    self.targets.append(Keys(self._site, found.targets, in_url=False))
                yield _Link(self._key_targets[found.targets], found.value, found.link, found.host)

        return _Source(column, embeds.markers, links_in)
