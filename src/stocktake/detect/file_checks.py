"""All checks of one run that concern files and links. A site without any does not pay for importing them."""

import time
from collections.abc import Callable, Collection

from stocktake.detect import links, unwatched
from stocktake.detect.content.verification import Verification
from stocktake.detect.files import check as files
from stocktake.detect.outcome import Check, Outcome
from stocktake.detect.schedule import Progress, run_here
from stocktake.references.mentions.run import MentionSearch
from stocktake.site import Site
from stocktake.sources.registries import Registry


class FileChecks:
    """The roots share one search for mentions and one budget for reading content."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._search, self._verification = MentionSearch(site), Verification(site)

    def of_registry(self, registry: Registry) -> list[Check]:
        return files.validate(self._site, registry) + links.checks(self._site, registry)

    def of_roots(self, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
        return files.checks(self._site, selected, checkable, self._search, self._verification)

    def finish(self, progress: Progress, between_looks: Callable[[], None], *, site_checks: bool) -> Outcome:
        """What can be judged only after every root has been checked."""
        started_at = time.monotonic()
        outcome = run_here(self._site, self._verification.run(progress), between_looks)
        for tally in outcome.tallies.values():
            tally.seconds += time.monotonic() - started_at
        if site_checks:
            outcome.add(unwatched.judge(self._site, self._search))
        for topic, notes in self._search.notes.items():
            outcome.remember(topic, notes)
        return outcome
