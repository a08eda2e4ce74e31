"""Plans the checks of files and links: one for each root, or for several roots where a registry spans them."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.units import Units
from stocktake.detect import links, unwatched
from stocktake.detect.content.verification import Verification, help_to_read
from stocktake.detect.files.figures import add_figures
from stocktake.detect.files.findings import RegistryFindings
from stocktake.detect.files.root_check import FileRun, RootCheck
from stocktake.detect.files.roots import (
    Root,
    declared_roots,
    evidence_subject,
    grace_of,
    is_remembered,
    place_of,
    roots,
)
from stocktake.detect.outcome import NO_PAUSE, Check, Looks, Outcome, Scope, Seen
from stocktake.detect.schedule import Progress, run_here
from stocktake.detect.sharing import Helpers, OfferedPieces
from stocktake.files.mentions.run import MentionSearch
from stocktake.files.row_values import Schema
from stocktake.files.rule_query import RuleQuery
from stocktake.integrations.file_store import open_root
from stocktake.site.registries import Registry
from stocktake.site.survey import Site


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
        yield Seen(max(each.seen_at for each in looks), suspects)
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


class FileChecks:
    """The roots share one search for mentions and one budget for reading content."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._search, self._verification = MentionSearch(site), Verification(site)

    def of_registry(self, registry: Registry) -> list[Check]:
        return validate_rules(self._site, registry) + links.checks(self._site, registry)

    def of_roots(self, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
        return checks_of_roots(self._site, selected, checkable, self._search, self._verification)

    def evidence_subjects(self) -> list[str]:
        rules = [rule for root in roots(self._site) for rule in root.rules]
        return [evidence_subject(rule) for rule in rules if is_remembered(rule)]

    def look_at_content(self, outcome: Outcome) -> None:
        self._verification.sort_files(outcome)

    def finish(
        self,
        of_roots: Outcome,
        progress: Progress,
        between_looks: Callable[[], None],
        helpers: Helpers | None,
        *,
        site_checks: bool,
    ) -> Outcome:
        """What can be judged only after every root has been checked."""
        started_at = time.monotonic()
        outcome = run_here(self._site, self._verification.run(of_roots, progress, helpers), between_looks)
        for tally in outcome.tallies.values():
            tally.seconds += time.monotonic() - started_at
        self._count_rows_that_only_own_files(of_roots)
        if site_checks:
            outcome.add(unwatched.judge(self._site, self._search, of_roots.notes))
        return outcome

    def _count_rows_that_only_own_files(self, outcome: Outcome) -> None:
        """A row with only `owns` lacks no file, however many it has, so it counts as one that is there."""
        for code, registry in self._site.registries.items():
            rules, tally = registry.settings.files, outcome.tallies.get(code)
            if not any(rule.owns for rule in rules) or any(rule.expects_a_file for rule in rules):
                continue
            if tally and tally.rows is not None and tally.stray_files is not None:
                tally.files = tally.rows + tally.stray_files

    def help_to_read(self, offer: OfferedPieces) -> None:
        stores = {}
        for root in roots(self._site):
            with suppress(Unreadable):
                if any(rule.settings.checksum for rule in root.rules):
                    root.require_mounted()
                    stores[root.store.location] = root.store
        help_to_read(stores, offer)
