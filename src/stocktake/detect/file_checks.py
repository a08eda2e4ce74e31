"""All checks of one run that concern files and links. A site without any does not pay for importing them."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

from stocktake.detect import links, unwatched
from stocktake.detect.content.chosen import help_to_read
from stocktake.detect.content.verification import Verification
from stocktake.detect.crew import Crew, Offer
from stocktake.detect.files.check import checks_of_roots, validate_rules
from stocktake.detect.files.roots import evidence_subject, is_remembered, roots
from stocktake.detect.outcome import Check, Outcome
from stocktake.detect.schedule import Progress, run_here
from stocktake.errors import Unreadable
from stocktake.references.mentions.run import MentionSearch
from stocktake.site import Site
from stocktake.sources.registries import Registry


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
        helpers: Crew | None,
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

    def help_to_read(self, offer: Offer) -> None:
        stores = {}
        for root in roots(self._site):
            with suppress(Unreadable):
                if any(rule.settings.checksum for rule in root.rules):
                    root.require_mounted()
                    stores[root.store.location] = root.store
        help_to_read(stores, offer)
