"""The frameworks that Stocktake knows, and how their rules are laid beneath the configuration."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name

from stocktake.core.config.registry import RegistrySettings
from stocktake.core.config.settings import Config
from stocktake.core.errors import Unreachable, Unreadable
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.frameworks.base import Framework, FrameworkProposal, GivenRoot, Rules, TableRules
from stocktake.site.registries import Registry

# By the name of its section in the configuration.
FRAMEWORKS = {
    "directus": "stocktake.frameworks.directus:Directus",
    "django": "stocktake.frameworks.django:Django",
    "wagtail": "stocktake.frameworks.wagtail:Wagtail",
    "rails": "stocktake.frameworks.rails:Rails",
}
Registries = Mapping[str, Registry]


def configured(config: Config, inventory: Inventory, reader: Reader) -> list[Framework]:
    return [_load(name)(config, inventory, reader) for name in config.frameworks]


def propose_all(
    config: Config, inventory: Inventory, reader: Reader, roots: Sequence[GivenRoot], *, has_catalog: bool
) -> FrameworkProposal:
    """What `init` should write for each framework that the database turns out to have."""
    proposal = FrameworkProposal()
    for name in FRAMEWORKS:
        kind = _load(name)
        if schema := kind.find_schema(inventory):
            section = getattr(Config.read({name: {"schema": schema}}), name)
            framework = kind(config.replace(**{name: section}), inventory, reader)
            proposal.add(name).set("schema", None if schema == "public" else schema)
            framework.propose(proposal, roots, has_catalog=has_catalog)
            _add_what_runs_will_know(proposal, framework)
    return proposal


def _load(name: str) -> type[Framework]:
    kind: type[Framework] = resolve_name(FRAMEWORKS[name])
    return kind


def _add_what_runs_will_know(proposal: FrameworkProposal, framework: Framework) -> None:
    try:
        rules = framework.rules()
    except Unreachable:
        raise
    except Unreadable as error:
        proposal.attention.append(
            f"{framework.title}'s own tables could not be read ({error}), and `check` needs them."
        )
        return
    for name, given in rules.tables.items():
        if (table := framework.find(name)) and (given.is_listed or given.relations or given.embeds):
            proposal.registered.add(table.oid)
            proposal.columns.update((table.oid, relation.column) for relation in given.relations)


def with_rules(
    declared: Mapping[str, RegistrySettings], framework: Framework, rules: Rules, known: Registries, *, may_add: bool
) -> dict[str, RegistrySettings]:
    """The `[registry]` sections as they would read if someone kept them in step with the framework."""
    config, merged = framework.config, dict(declared)
    owners = _by_table(framework, known)
    passed_over = bookkeeping(config, framework.inventory)
    for name, given in sorted(rules.tables.items()):
        table = framework.find(name)
        births = has_births(config, table)
        if name in owners:
            merged |= _completed(owners[name], given, births=births or not given.is_listed)
        elif may_add and not framework.settings.ignores(name):
            is_bookkeeping = table is not None and table.oid in passed_over
            if given.relations or given.files or not is_bookkeeping:
                spelling = framework.spelling(name)
                settings = RegistrySettings(
                    table=spelling, births=births, relations=tuple(given.relations), files=tuple(given.files)
                )
                merged.setdefault(framework.qualified(name) if name in known else name, settings)
    return merged


def amended(
    declared: Mapping[str, RegistrySettings], frameworks: Sequence[Framework], known: Registries
) -> dict[str, RegistrySettings]:
    """Every file rule, with what the frameworks know about its folder."""
    merged = dict(declared)
    for code, registry in known.items():
        if registry.has_rows and not registry.problem and (rules := list(registry.settings.files)):
            for framework in frameworks:
                rules = [framework.amend(registry.rows.table, rule) for rule in rules]
            merged[code] = registry.settings.replace(files=tuple(rules))
    return merged


def by_registry(frameworks: Mapping[Framework, Rules | None], known: Registries) -> dict[str, list[TableRules]]:
    """Which registry each table's rules went to."""
    taken = defaultdict(list)
    for framework, rules in frameworks.items():
        if rules is None:
            continue
        owners = _by_table(framework, known)
        for name, given in rules.tables.items():
            for registry in _covering(owners.get(name, [])):
                taken[registry.code].append(given)
    return dict(taken)


def doubted(framework: Framework, known: Registries) -> dict[str, Registry]:
    """While a framework's rules cannot be read, a registry must not pass on the rules that are known."""
    problem = Unreadable(f"{framework.title}'s tables, which list this table's relations, could not be read")
    return {
        code: replace(registry, problem=problem)
        for code, registry in known.items()
        if registry.has_rows and not registry.problem
        if registry.rows.table.schema == framework.schema and framework.may_have_rules(registry.rows.table)
    }


def needs_births(table: Table, column: str | None, *, has_catalog: bool) -> bool:
    """For a table that has no section. Where there is a catalog, births come with the catalog row."""
    return not has_catalog and column in table.columns


def has_births(config: Config, table: Table | None) -> bool:
    return bool(config.births and table and needs_births(table, config.births.column, has_catalog=bool(config.catalog)))


def bookkeeping(config: Config, inventory: Inventory) -> set[int]:
    """The catalog, the birth table and the adopted tables, which nothing registers unasked."""
    names = [section.table for section in (config.catalog, config.births) if section]
    adopted = (config.store.issues, config.store.outbox, config.store.event_types)
    return {table.oid for name in (*names, *adopted) if name and (table := inventory.find(name))}


def _completed(owners: list[Registry], given: TableRules, *, births: bool) -> dict[str, RegistrySettings]:
    """The settings of one table's registries. A rule in the file replaces the framework's on the same column."""
    related = {relation.column for registry in owners for relation in registry.settings.relations}
    relations = tuple(relation for relation in given.relations if relation.column not in related)
    filed = {rule.column for registry in owners for rule in registry.settings.files}
    files = tuple(rule for rule in given.files if not (filed if rule.column is None else rule.column in filed))
    covering = {registry.code for registry in _covering(owners)}
    completed = {}
    for registry in owners:
        settings, changes = registry.settings, dict[str, object]()
        if registry.code in covering:
            changes |= {"relations": settings.relations + relations, "files": settings.files + files}
        if registry.entry is None and "births" not in settings.given and not births:
            changes["births"] = False
        completed[registry.code] = settings.replace(**changes)
    return completed


def _by_table(framework: Framework, known: Registries) -> dict[str, list[Registry]]:
    owners = defaultdict(list)
    for registry in known.values():
        if registry.has_rows and not registry.problem:
            if registry.rows.table.schema == framework.schema:
                owners[registry.rows.table.name].append(registry)
        elif registry.outline.table:
            owners[registry.outline.table.removeprefix(f"{framework.schema}.")].append(registry)
    return owners


def _covering(owners: list[Registry]) -> list[Registry]:
    """One registry of the whole table, so that a fault is filed once; failing that, each registry of a part."""
    whole = [registry for registry in owners if not registry.settings.where]
    return sorted(whole, key=lambda registry: registry.entry is None)[:1] or owners
