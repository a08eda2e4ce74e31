"""What stands between a stray file and its removal, on the assumption that the configuration is incomplete."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from stocktake.detect.files.root_check import needed_by_others
from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import absent_files
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore
from stocktake.integrations.quarantined import MANIFEST, in_quarantine
from stocktake.model import Memory
from stocktake.references import moved
from stocktake.references.mentions.search import search_everything
from stocktake.references.rules import Expected
from stocktake.site import Site
from stocktake.units import file_unit

MAY_BE_A_COPY = "it cannot be read, and may hold what a row's absent or damaged file held"


def reasons_to_keep(site: Site, root: Root, paths: Sequence[str]) -> dict[str, str]:
    """Why some of these files must stay in their places although no rule refers to them."""
    if not paths:
        return {}
    reasons = mentioned(site, root.store, paths)
    if any(rule.settings.checksum for rule in root.rules):
        absent = ((row.unit, row.size, row.checksum) for row in chain(absent_files(root), _damaged(site, root)))
        others, unreadable = [path for path in paths if path not in reasons], list[str]()
        for unit, path in moved.matches(root.store, absent, others, moved.Allowance(), Memory(), unreadable):
            reasons[path] = f"it has the checksum of row {unit}, whose own file is absent or damaged"
        reasons |= dict.fromkeys(unreadable, MAY_BE_A_COPY)
    return with_what_they_need(root, paths, reasons, root.link_targets())


def mentioned(site: Site, store: FileStore, paths: Sequence[str]) -> dict[str, str]:
    """This reads every table, whatever the budgets say, and raises if it cannot."""
    return {path: f"{column} mentions it" for path, column in search_everything(site, store, paths).items()}


def with_what_they_need(
    root: Root | None, paths: Sequence[str], kept: Mapping[str, str], links: Iterable[tuple[str, str]], start: str = ""
) -> dict[str, str]:
    """`kept`, and those of `paths` that are a thumbnail of a file that stays, or the target of a link that does.

    `start` is the folder in which the files lie now.
    """
    others = _originals_besides(root, {start + path for path in paths}) if root and root.derived else ()
    needed = needed_by_others(root, paths, kept, links, others)
    return {path: _needed_by(link) for path, link in needed.items()} | dict(kept)


def _originals_besides(root: Root, places: set[str]) -> Iterator[str]:
    """One that another plan has quarantined counts too, because it may still come back."""
    for place, _ in root.store.listing(may_skip=lambda folder: in_quarantine(folder) or root.is_ignored(folder)):
        if place not in places and not place.endswith(MANIFEST) and not any(root.stems_of(place)):
            yield place


def _needed_by(link: str | None) -> str:
    if link is None:
        return "it is derived from a file that is kept"
    if f"{QUARANTINE_FOLDER}/" in link:  # the name of its folder is a secret
        return "a link that is still in the quarantine leads to it"
    return f"the link {file_unit(link)} leads to it"


def _damaged(site: Site, root: Root) -> Iterator[Expected]:
    """The rows whose file the last scan found to be corrupt, or of the wrong size."""
    for rule in (rule for rule in root.rules if rule.settings.checksum):
        keys = (f"{condition}:{rule.code}" for condition in ("corrupt_file", "file_mismatch"))
        if units := [unit for key in keys for unit in site.memory.units_of(key)]:
            yield from rule.expected(units)
