"""The last look at a root and its stray files, before an action touches them."""

import time
from collections.abc import Iterable

from stocktake.cleanup.actions.base import Context, Item
from stocktake.detect.files.roots import Root, roots_of
from stocktake.detect.files.sieve import as_candidates
from stocktake.detect.files.stray import existing, unclaimed_files
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileFacts, FileStore


def current_roots(context: Context) -> list[Root]:
    """The registry's roots, with nothing remembered from an earlier look."""
    if context.site.catalog_failure:
        raise context.site.catalog_failure
    code = context.registry.code
    roots = roots_of(context.site, code)
    if not roots:
        raise Refused(f"{code} no longer has `files`.")
    for root in roots:
        require_believable(root)
    return roots


def require_believable(root: Root) -> None:
    """Raise unless the rules can tell which of the root's files are stray."""
    if root.is_unexplained:
        raise Refused(f"A registry that names no files also has {root.place}, so any file there may be its file.")
    root.require_mounted()
    if not root.marker and _is_bare(root.store) and any(rule.expects_files() for rule in root.rules):
        raise Unreadable(f"{root.store.location} holds no file, so its volume may not be mounted")


def require_quarantine(store: FileStore, marker: str | None) -> None:
    """For a root that should hold quarantined files, whatever its rows expect."""
    store.require_mounted(marker)
    if not marker and _is_bare(store):
        raise Unreadable(f"{store.location} holds no file, not even in quarantine, so its volume may not be mounted")


def _is_bare(store: FileStore) -> bool:
    """An empty mount point often holds a .gitkeep or the like."""
    paths = (path for path, _ in store.listing(may_skip=lambda _: True))
    return all(path.startswith(".") and not path.startswith(QUARANTINE_FOLDER) for path in paths)


def still_stray(root: Root, paths: Iterable[str]) -> dict[str, FileFacts]:
    """Those of `paths` that are there, older than `grace`, and that no rule refers to."""
    candidates = (path for path in paths if not root.is_ignored(path) and not path.startswith(root.inner_folders))
    found = existing(root, as_candidates(unclaimed_files(root, candidates)))
    return {path: facts for path, facts in found if not facts.is_recent(root.grace)}


def as_planned(facts: FileFacts) -> dict[str, float]:
    return {"size": facts.size, "modified": facts.modified}


def objection_to(item: Item, facts: FileFacts | None, root: Root) -> str | None:
    if facts is None:
        return "no longer stray"
    if any(item.detail.get(name) != value for name, value in as_planned(facts).items()):
        return "its size or modification time differs from the plan's"
    if root.grace and time.time() - max(facts.modified, facts.changed) < root.grace.total_seconds():
        return "changed within the grace period"
    return None
