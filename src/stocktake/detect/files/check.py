"""Plans the checks of files: one for each root, or for several roots where a registry spans them."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain

from stocktake.detect.content.verification import Verification
from stocktake.detect.files.figures import add_figures
from stocktake.detect.files.findings import RegistryFindings
from stocktake.detect.files.root_check import FileRun, RootCheck
from stocktake.detect.files.roots import Root, declared_roots, grace_of, place_of, roots
from stocktake.detect.outcome import NO_PAUSE, Check, Looks, Outcome, Scope
from stocktake.errors import ConfigError
from stocktake.integrations.file_store import open_root
from stocktake.references.mentions.run import MentionSearch
from stocktake.references.row_values import Schema
from stocktake.references.rule_query import RuleQuery
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.units import Units


def validate_rules(site: Site, registry: Registry) -> list[Check]:
    """The check itself belongs to a root; only what is wrong with the options belongs to the registry."""
    schema = Schema(site.reader, site.inventory)
    for settings in registry.settings.files:
        if registry.root_of(settings) is None:
            raise ConfigError(
                f"{registry.option_of(settings)}.root is required where the catalog names no File: folder."
            )
        RuleQuery(registry, settings, schema, grace_of(site, settings))
        if settings.backup:
            open_root(settings.backup, site.config)
    return []


def checks_of_roots(
    site: Site,
    selected: Collection[str],
    checkable: Collection[str],
    search: MentionSearch,
    verification: Verification,
) -> list[Check]:
    found, run = [], FileRun(site, selected, search, verification)
    for group in _groups(roots(site), checkable):
        codes = sorted({code for root in group for code in root.codes if code in checkable})
        weight = 100 * sum(site.registries[code].rows.table.estimated_rows for code in codes)
        label = f"files in {', '.join(root.store.location for root in group)}"
        look = partial(_check_roots, run, group, codes)
        found.append(Check(label, tuple(map(Scope, codes)), look, weight, may_be_shared=True))
    for code in sorted(selected):
        if unexplained := declared_roots(site.registries[code]):
            found.append(Check(f"{code}: roots", (Scope(code),), partial(_unmonitored, code, unexplained)))
    return found


def _groups(every_root: Sequence[Root], checkable: Collection[str]) -> Iterator[list[Root]]:
    """Roots that share a registry are checked together, because it has one finding for them all."""
    waiting = [root for root in every_root if any(code in checkable for code in root.codes)]
    while waiting:
        group = [waiting.pop(0)]
        for member in group:  # it grows on the way
            codes = {code for code in member.codes if code in checkable}
            group += [root for root in waiting if codes.intersection(root.codes)]
            waiting = [root for root in waiting if root not in group]
        yield group


def _check_roots(run: FileRun, group: Sequence[Root], codes: Sequence[str]) -> Looks:
    outcome = Outcome()
    looks = [RootCheck(run, root, codes, outcome) for root in group]
    doubts = [each.look() for each in looks]
    if any(doubts):
        suspects = {}
        for code in codes:
            suspects[f"phantom:{code}"] = chain(*[each.suspects(code, absent=True) for each in looks])
            suspects[f"file_mismatch:{code}"] = chain(*[each.suspects(code, absent=False) for each in looks])
        yield suspects
    candidates = [each.look_again() for each in looks]
    if any(candidates):
        yield NO_PAUSE  # the other roots can then join the same search for mentions
    for each in looks:
        each.conclude()
        add_figures(outcome, each, tells_kinds=run.site.memory.remembers)
    for code in codes:
        with outcome.isolate_failure(Scope(code)):
            RegistryFindings(run.site, code, [each for each in looks if code in each.codes], outcome).record()
    return outcome


def _unmonitored(code: str, unexplained: Sequence[str]) -> Outcome:
    places = " and ".join(map(place_of, unexplained))
    return Outcome().record(
        "unmonitored",
        Scope(code),
        Units.unnamed(1),
        f"No rule says which rows the files in {places} belong to, so nothing checks them.",
        next_action=f"In stocktake.toml, give the `files` of {code} a `column` or a `template`, with the table that "
        "holds the paths. If no table does, remove the root.",
    )
