"""The frameworks that Stocktake knows. A module is imported only when it is needed."""

from collections.abc import Sequence
from pkgutil import resolve_name

from stocktake.config.settings import Config
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.errors import Unreachable, Unreadable
from stocktake.frameworks.base import Framework
from stocktake.frameworks.proposal import FrameworkProposal, GivenRoot, Section

# By the name of its section in the configuration.
FRAMEWORKS = {
    "directus": "stocktake.frameworks.directus:Directus",
    "django": "stocktake.frameworks.django:Django",
    "wagtail": "stocktake.frameworks.wagtail:Wagtail",
    "rails": "stocktake.frameworks.rails:Rails",
}


def configured(config: Config, inventory: Inventory, reader: Reader) -> list[Framework]:
    return [_load(name)(config, inventory, reader) for name in config.frameworks]


def propose_all(
    config: Config, inventory: Inventory, reader: Reader, roots: Sequence[GivenRoot], *, has_catalog: bool
) -> list[FrameworkProposal]:
    """What `init` should write for each framework that the database turns out to have."""
    proposals = []
    for name in FRAMEWORKS:
        kind = _load(name)
        if schema := kind.find_schema(inventory):
            section = getattr(Config.read({name: {"schema": schema}}), name)
            framework = kind(config.replace(**{name: section}), inventory, reader)
            proposal = FrameworkProposal([Section((name,)).set("schema", None if schema == "public" else schema)])
            framework.propose(proposal, roots, has_catalog=has_catalog)
            _add_what_runs_will_know(proposal, framework)
            proposals.append(proposal)
    return proposals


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
