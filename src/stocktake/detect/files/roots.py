"""Each root, with the rules that point at it and the rules of the roots around it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from stocktake.core.config.files import FilesSettings
from stocktake.core.errors import Unreadable
from stocktake.core.paths import base_name
from stocktake.core.units import file_path, file_unit
from stocktake.detect.evidence import subject_of
from stocktake.detect.files.ignored import Ignored, TimedPattern
from stocktake.files.row_values import Schema
from stocktake.files.rules import FileRule, LinkRule, Rule
from stocktake.integrations.file_store import FileStore, open_roots
from stocktake.site.registries import Registry
from stocktake.site.survey import Site


class Root:
    """`everyone` holds the rules of the whole site. Rows stand for the files in `unexplained`, but no rule says how."""

    def __init__(
        self, store: FileStore, everyone: Sequence[Rule], unexplained: Collection[str], default_grace: timedelta
    ) -> None:
        self.store, location = store, store.location
        self.here = [rule for rule in everyone if rule.store.location == location]
        others = [rule for rule in everyone if rule.store.location != location]
        self.above = [rule for rule in others if location.startswith(rule.store.location)]
        self.below = [rule for rule in others if rule.store.location.startswith(location)]
        near = {*self.here, *self.above, *self.below}
        self.apart = [rule for rule in everyone if rule not in near]
        self.rules = _file_rules(self.here)
        self.rules_above = _file_rules(self.above)
        self.codes = sorted({rule.code for rule in self.here})
        self.own_hosts = {host for rule in everyone for host in rule.hosts}
        self.name = self.here[0].root
        self.grace = max((rule.grace for rule in _file_rules(self.here + self.above)), default=default_grace)
        self.marker = next(filter(None, (rule.settings.marker for rule in self.rules)), None)
        self.is_unexplained = location in unexplained
        inner = {*(rule.store.location for rule in self.below), *unexplained} - {location}
        # A file in one of these folders is another root's to report.
        self.inner_folders = tuple(folder[len(location) :] for folder in inner if folder.startswith(location))
        self.rules_around = _file_rules(self.here + self.above + self.below)
        self.ignored = Ignored(location, self.rules_around)
        self._prefixes = _unit_prefixes(everyone, self.codes)

    @property
    def place(self) -> str:
        """The root, for a sentence."""
        return place_of(self.name)

    @cached_property
    def derived(self) -> list[TimedPattern]:
        patterns = sorted({rule.settings.derived for rule in self.rules_around if rule.settings.derived})
        return [TimedPattern(pattern, f"the `derived` pattern {pattern!r}") for pattern in patterns]

    def is_ignored(self, path: str) -> bool:
        return path in self.ignored

    def stems_of(self, path: str) -> Iterator[str]:
        """The stems of the originals that a file may be derived from."""
        name = base_name(path)
        for pattern in self.derived:
            found = pattern.search(name)
            if found and found["stem"]:
                yield found["stem"]

    def link_targets(self) -> Iterator[tuple[str, str]]:
        """Each link in any root of the site, with each path in this one that it leads through or to."""
        if not self.store.links:
            return
        yield from self.store.links.targets(self.store)
        for store in dict.fromkeys(rule.store for rule in self.above + self.below + self.apart):
            if store.links:
                with suppress(Unreadable):  # that is its own finding, and `unclaimed` lets no removal pass it
                    yield from store.links.targets(self.store)

    def require_mounted(self) -> None:
        for marker in {rule.settings.marker for rule in self.rules} or [None]:
            self.store.require_mounted(marker)

    def prefix(self, code: str) -> str:
        """What the names of a registry's files here start with: the root, if the registry has several."""
        return self._prefixes[code][self.store.location]

    def unit(self, code: str, path: str) -> str:
        return file_unit(self.prefix(code) + path)

    def paths_of(self, code: str, units: Iterable[str]) -> dict[str, str]:
        """The path of each of a registry's units that names a file in this root."""
        own = self.prefix(code)
        of_inner_roots = tuple(prefix for prefix in self._prefixes[code].values() if len(prefix) > len(own))
        paths = {}
        for unit in units:
            name = file_path(unit)
            if name.startswith(own) and not name.startswith(of_inner_roots):
                paths[unit] = name.removeprefix(own)
        return paths


def place_of(root: str) -> str:
    return root if "://" in root else f"the folder {root}"


def roots(site: Site) -> list[Root]:
    """Nothing is read yet, and nothing is remembered from an earlier call."""
    registries, schema = site.registries.values(), Schema(site.reader, site.inventory)
    unexplained = [root for registry in registries for root in _unexplained_roots(registry)]
    written = [root for registry in registries for root in _written_roots(registry)]
    stores = _one_store_for_each_place(open_roots(dict.fromkeys(written + unexplained), site.config))
    everyone: list[Rule] = []
    for registry in registries:
        for settings in registry.settings.files:
            if (root := registry.root_of(settings)) and root not in declared_roots(registry):
                everyone.append(FileRule(registry, root, stores[root], schema, settings, grace_of(site, settings)))
        for link in registry.settings.links:
            if link.root:
                everyone.append(LinkRule(registry, link.root, stores[link.root], schema, link))
    locations = {stores[root].location for root in unexplained}
    in_use = dict.fromkeys(rule.store for rule in everyone)
    return [Root(store, everyone, locations, site.config.scan.grace) for store in in_use]


def roots_of(site: Site, code: str) -> list[Root]:
    return [root for root in roots(site) if code in root.codes]


def is_remembered(rule: FileRule) -> bool:
    """Whether a row has a file of its own. A row that must have a folder only owns what lies in it."""
    names_a_folder = any(template.endswith("**") for template in rule.settings.template)
    return rule.settings.expects_a_file and not names_a_folder


def evidence_subject(rule: FileRule) -> str:
    """What a rule was seen to refer to holds for as long as its table, its root and its way of naming files do."""
    settings = rule.settings
    naming = settings.column, settings.path, settings.template, settings.strip_prefix
    return subject_of("files", rule.query.rows, rule.store.location, naming)


def with_other_rows(rule: FileRule, *, where: str | None) -> FileRule:
    """A rule that names files in the same way, for any rows of the table. It claims nothing about their content."""
    rows = replace(rule.registry.rows, where=None, own=None)
    settings = rule.settings.replace(where=where, required=False, size=None, checksum=None, nonempty=False)
    rules = tuple(settings if each is rule.settings else each for each in rule.registry.settings.files)
    registry = replace(rule.registry, settings=rule.registry.settings.replace(files=rules), _rows=rows)
    return replace(rule, registry=registry, settings=settings)


def grace_of(site: Site, settings: FilesSettings) -> timedelta:
    return site.config.scan.grace if settings.grace is None else settings.grace


def declared_roots(registry: Registry) -> list[str]:
    """The roots that a registry names without saying, by any rule or link, which files are its own."""
    rules = registry.settings.files
    explained = [registry.root_of(rule) for rule in rules if rule.names_files]
    explained += [link.root for link in registry.settings.links]
    spellings = {root.rstrip("/") for root in explained if root}
    return sorted({root for root in map(registry.root_of, rules) if root and root.rstrip("/") not in spellings})


def _written_roots(registry: Registry) -> list[str]:
    written = [*map(registry.root_of, registry.settings.files), *(link.root for link in registry.settings.links)]
    return list(filter(None, written))


def _unexplained_roots(registry: Registry) -> list[str]:
    folder = registry.catalog_folder
    if folder and "://" not in folder and registry.outline.model == "B" and not registry.settings.files:
        return [folder]
    return declared_roots(registry)


def _one_store_for_each_place(stores: Mapping[str, FileStore]) -> dict[str, FileStore]:
    first: dict[str, FileStore] = {}
    return {root: first.setdefault(store.location, store) for root, store in stores.items()}


def _file_rules(rules: Iterable[Rule]) -> list[FileRule]:
    return [rule for rule in rules if isinstance(rule, FileRule)]


def _unit_prefixes(everyone: Iterable[Rule], codes: Collection[str]) -> dict[str, dict[str, str]]:
    """For each registry and each of its roots' locations, what the unit of a file there starts with."""
    prefixes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for rule in everyone:
        if rule.code in codes:
            prefixes[rule.code].setdefault(rule.store.location, rule.root.rstrip("/") + "/")
    for code, by_location in prefixes.items():
        if len(by_location) == 1:
            prefixes[code] = dict.fromkeys(by_location, "")
    return dict(prefixes)
