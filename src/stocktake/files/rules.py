"""The rules by which a registry's rows refer to the files in one root."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Literal, NamedTuple

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import LinkSettings
from stocktake.core.packing import Packed, Text, batches
from stocktake.files import wildcards
from stocktake.files.links import linked_files
from stocktake.files.row_values import Schema
from stocktake.files.rule_query import RuleQuery, Sought, columns_named
from stocktake.files.spellings import OR, are_plain, host_of, split_origin
from stocktake.files.wildcards import Patterns, fixed_folder, is_pattern
from stocktake.integrations.file_store import FileStore
from stocktake.integrations.quarantined import in_quarantine
from stocktake.site.registries import Registry

# How a row refers to a file: as its own, through `owns`, or by a link in its content.
WayOfReferring = Literal["own", "owned", "linked"]
_UNITS_IN_A_QUERY = 20_000
_URLS_TRIED_ON_A_HOST = 200
_URLS_TRIED = 20_000
_PLACEHOLDER = "stocktake-any-name"


class Claim(NamedTuple):
    """What one row says of its own file. Each field is empty where the row says nothing."""

    wanted: str  # its paths and patterns as the row spells them, joined by OR; any one will do
    unit: str
    size: str
    checksum: str


class FullClaim(NamedTuple):
    wanted: str
    unit: str
    size: str
    checksum: str
    is_recent: bool  # whether the row changed within `grace`
    title: str


class Expected(NamedTuple):
    """A claim, with its paths made relative to the root. A row that has a list of files makes one for each."""

    unit: str
    paths: tuple[str, ...]  # the best first
    patterns: tuple[str, ...]
    size: int | None
    checksum: str
    nonempty: bool
    is_recent: bool
    title: str

    def fits(self, path: str) -> bool:
        return path in self.paths or any(wildcards.fits(pattern, path) for pattern in self.patterns)


def size_of(stored: str) -> int | None:
    """The size that a row's value claims. One that is no whole number gives -1, which fits no file."""
    if not stored:
        return None
    try:
        number = Decimal(stored)
        return int(number) if number.adjusted() < 20 and number == int(number) else -1
    except (InvalidOperation, ValueError, OverflowError):
        return -1


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    registry: Registry
    root: str  # as written
    store: FileStore
    schema: Schema

    @property
    def code(self) -> str:
        return self.registry.code

    @property
    def marker(self) -> str | None:
        return None

    @property
    @abstractmethod
    def hosts(self) -> set[str]:
        """The hosts that the rule names, which are therefore the site's own."""

    @abstractmethod
    def _values(self, sought: Sought | None, *, only_odd: bool) -> dict[WayOfReferring, Iterable[Sequence[str]]]:
        """Batches of paths and patterns as the rows spell them, for all rows, whatever `where` says."""

    def addresses(
        self, sought: Sought | None = None, *, only_odd: bool = False
    ) -> Iterator[tuple[WayOfReferring, list[str]]]:
        """Batches of the addresses and patterns that rows refer to now, with whatever their links lead through."""
        store = self.store
        has_links = store.links is not None and store.links.exist()
        for way, stream in self._values(None if has_links else sought, only_odd=only_odd and not has_links).items():
            # Following links touches the disk, so it waits until the transaction is over.
            values, patterns = Packed(Text, (record for batch in stream for record in zip(batch))), Patterns()
            for batch in batches(values.column("text"), 5000):
                if not has_links and are_plain(batch):
                    yield way, [store.location + value for value in batch]
                else:
                    addresses = [address for value in batch for address in self._addresses_of(value)]
                    if has_links:
                        patterns.update(filter(is_pattern, addresses))
                    yield way, addresses
            # A file that fits a pattern may itself be a link.
            matches = patterns.matching(store.location + path for path in self.live_paths(patterns, store.location))
            for some in batches((address.removeprefix(store.location) for _, address in matches), 5000):
                yield way, [address for path in some for address in store.addresses_of(path)]

    @cached_property
    def addresses_elsewhere(self) -> dict[WayOfReferring, Packed[Text]]:
        """What rows reach outside their own root, by a link or an odd path. Read once, however many roots ask."""
        found: dict[WayOfReferring, Packed[Text]] = {}
        for way, batch in self.addresses(only_odd=True):
            outside = (address for address in batch if not address.startswith(self.store.location))
            found.setdefault(way, Packed(Text)).extend(zip(outside))
        return found

    def live_paths(
        self, patterns: Patterns, start: str = "", may_skip: Callable[[str], bool] = lambda _: True
    ) -> Iterator[str]:
        """A fresh listing, and what lies in the linked folders that `patterns` may reach. They begin with `start`."""
        yield from (path for path, _ in self.store.listing(may_skip) if not in_quarantine(path))
        if self.store.links:
            for folder in self.store.links.folders():
                if patterns.may_reach(start + folder):
                    yield from self.store.files_under(folder)

    def _addresses_of(self, value: str) -> list[str]:
        if not is_pattern(value):
            return self.store.addresses_of(value)
        folder = fixed_folder(value)
        addresses = self.store.addresses_of(folder + _PLACEHOLDER)
        return [address.removesuffix(_PLACEHOLDER) + value[len(folder) :] for address in addresses]


@dataclass(frozen=True, eq=False)
class FileRule(Rule):
    """One entry of a registry's `files`."""

    settings: FilesSettings
    grace: timedelta

    @cached_property
    def query(self) -> RuleQuery:
        return RuleQuery(self.registry, self.settings, self.schema, self.grace)

    @property
    def marker(self) -> str | None:
        return self.settings.marker

    @property
    def hosts(self) -> set[str]:
        return {host_of(url) for url in (self.store.location, *self.settings.strip_prefix)} - {""}

    def is_external(self, wanted: str, own_hosts: Collection[str]) -> bool:
        """Whether a claim that leads to no place in the root is a URL on another site's host, and so no fault."""
        urls = wanted.split(OR)
        # A bucket's own URL has the service's host, and its address has the bucket's name.
        addresses = [address for url in urls for address in self.store.addresses_of(url)]
        if not all(map(host_of, urls)):
            return False
        hosts = set(map(host_of, urls + addresses))
        return hosts.isdisjoint(own_hosts) and hosts.isdisjoint(map(host_of, self._prefixes_on_new_hosts))

    @cached_property
    def _prefixes_on_new_hosts(self) -> list[str]:
        """The rule's prefixes on hosts that it does not name, where a row's URL then leads to a file.

        With `strip_prefix = "/media/"`, a file `a.png` and a row `https://cdn.example/media/a.png`, that gives
        `https://cdn.example/media/`. It takes a pass over the rows, so ask only about a URL that has no other place.
        """
        starts = [split_origin(prefix.removesuffix("/") + "/")[1] for prefix in self.settings.strip_prefix] or ["/"]
        prefixes_by_path: dict[str, set[str]] = {}
        tried: Counter[str] = Counter()
        for url in self._web_addresses():
            origin, path = split_origin(url)
            if tried[origin] < _URLS_TRIED_ON_A_HOST and len(prefixes_by_path) < _URLS_TRIED:
                for start in filter(path.startswith, starts):
                    tried[origin] += 1
                    prefixes_by_path.setdefault(path.removeprefix(start), set()).add(origin + start)
        paths = [path for path in prefixes_by_path if are_plain([path])]
        found: set[str] = set()
        for path, _ in self.store.inspector(len(paths)).existing(paths):
            found |= prefixes_by_path[path]
        return sorted(found, key=len, reverse=True)

    def _web_addresses(self) -> Iterator[str]:
        """Those of the rows that must have a file, where no prefix of the rule has been taken off."""
        for batch in self.query.claims() if self.settings.expects_a_file else ():
            for wanted, *_ in batch:
                if split_origin(wanted)[0] and not is_pattern(wanted):
                    yield from wanted.split(OR)

    def _without_a_new_host(self, value: str) -> str:
        if split_origin(value)[0] and self.store.path_of(value) is None:
            for prefix in self._prefixes_on_new_hosts:
                if value.startswith(prefix):
                    return value.removeprefix(prefix)
        return value

    def _addresses_of(self, value: str) -> list[str]:
        return super()._addresses_of(self._without_a_new_host(value))

    @property
    def columns(self) -> list[str]:
        """The columns of the registry's table from which the rule makes paths."""
        return columns_named(self.settings, self.registry.rows.table.columns)

    def _values(self, sought: Sought | None, *, only_odd: bool) -> dict[WayOfReferring, Iterable[Sequence[str]]]:
        return {"own": self.query.own_paths(sought, only_odd=only_odd), "owned": self.query.owned_paths()}

    def places(self, wanted: str) -> list[str]:
        """A claim's paths and patterns, relative to the root. Those that lead outside it are left out."""
        places = (self._place(value) for value in wanted.split(OR) if value)
        return list(dict.fromkeys(filter(None, places)))

    def places_of_all(self, wanted: Sequence[str]) -> list[list[str]]:
        """The same for many claims, which is far quicker where they are all plain."""
        return [each.split(OR) for each in wanted] if are_plain(wanted) else list(map(self.places, wanted))

    def _place(self, value: str) -> str | None:
        value = self._without_a_new_host(value)
        if not is_pattern(value):
            return self.store.path_of(value)
        folder = fixed_folder(value)
        path = self.store.path_of(folder + _PLACEHOLDER)
        return path and path.removesuffix(_PLACEHOLDER) + value[len(folder) :]

    def current_claims(self, units: Collection[str] | None = None) -> Iterable[FullClaim]:
        """What the rows say now: at least those of `units`, or all. The transaction is over when this returns."""
        claims = Packed(FullClaim)
        if self.settings.expects_a_file:
            # Only a lookup by key gets cheaper with fewer units. Any other reads the whole table, so it is made once.
            is_lookup = units is not None and self.query.rows.near(list(units)[:1])[1]
            for some in batches(units or (), _UNITS_IN_A_QUERY) if is_lookup else [None]:
                for batch in self.query.claims_in_full(some):
                    claims.extend(batch)
        return claims

    def expected(self, units: Collection[str] | None = None) -> Iterator[Expected]:
        """The files that rows must have, read afresh. The rows `7` and `7 #2` both come as `7`."""
        names = None if units is None else {*units, *(unit.rpartition(" #")[0] for unit in units if " #" in unit)}
        for claim in self.current_claims(units):
            if claim.wanted and (names is None or claim.unit in names):
                places = self.places(claim.wanted)
                paths, patterns = (tuple(p for p in places if is_pattern(p) == kind) for kind in (False, True))
                facts = size_of(claim.size), claim.checksum, self.settings.nonempty, claim.is_recent, claim.title
                yield Expected(claim.unit, paths, patterns, *facts)


@dataclass(frozen=True, eq=False)
class LinkRule(Rule):
    """One entry of a registry's `links` that has a `root`. Here its links only keep files from being stray."""

    settings: LinkSettings

    @property
    def hosts(self) -> set[str]:
        return {host_of(f"//{host}") for host in self.settings.hosts}

    def _values(self, sought: Sought | None, *, only_odd: bool) -> dict[WayOfReferring, Iterable[Sequence[str]]]:
        return {"linked": self._linked()}

    def _linked(self) -> Iterator[Sequence[str]]:
        rows = self.registry.rows
        with self.schema.reader.snapshot(rows.table) as snapshot:
            yield from linked_files(snapshot, rows, self.settings)
