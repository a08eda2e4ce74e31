"""What stands between a stray file and its removal, on the assumption that the configuration is incomplete."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from stocktake.detect.files.roots import Root
from stocktake.detect.files.sieve import stem_of
from stocktake.detect.files.stray import absent_files
from stocktake.integrations.file_store import FileStore
from stocktake.model import Memory
from stocktake.references import moved
from stocktake.references.mentions.search import search_everything
from stocktake.references.rules import Expected
from stocktake.site import Site
from stocktake.units import file_unit


def reasons_to_keep(
    site: Site, store: FileStore, root: Root | None, paths: Sequence[str], kept_at: Callable[[str], str] = str
) -> dict[str, str]:
    """Why some of these files must stay although no rule refers to them. `kept_at` tells where a file lies now.

    This reads every table, whatever the budgets say, and raises if it cannot.
    """
    if not paths:
        return {}
    reasons = {path: f"{column} mentions it" for path, column in search_everything(site, store, paths).items()}
    if root and any(rule.settings.checksum for rule in root.rules):
        absent = ((row.unit, row.size, row.checksum) for row in chain(absent_files(root), _damaged(site, root)))
        originals = {kept_at(path): path for path in paths if path not in reasons}
        unreadable: list[str] = []
        for unit, place in moved.matches(store, absent, originals, moved.Allowance(), Memory(), unreadable):
            reasons[originals[place]] = f"it has the checksum of row {unit}, whose own file is absent or damaged"
        for place in unreadable:
            reasons[originals[place]] = "it cannot be read, and may hold what a row's absent or damaged file held"
    if root and root.derived:
        stems = set(map(stem_of, reasons))
        derived = (path for path in paths if not stems.isdisjoint(root.stems_of(path)))
        reasons = dict.fromkeys(derived, "it is derived from a file that is kept") | reasons
    going = set(paths) - reasons.keys()
    every_link = root.link_targets() if root else store.link_targets(store)
    links = ((link, target) for link, target in every_link if target in going and link not in going)
    return reasons | {target: f"the link {file_unit(link)} leads to it" for link, target in links}


def _damaged(site: Site, root: Root) -> Iterator[Expected]:
    """The rows whose file the last scan found to be corrupt, or of the wrong size."""
    for rule in (rule for rule in root.rules if rule.settings.checksum):
        keys = (f"{condition}:{rule.code}" for condition in ("corrupt_file", "file_mismatch"))
        if units := [unit for key in keys for unit in site.memory.units_of(key)]:
            yield from rule.expected(units)
