"""The last look at a root and its stray files, before an action touches them."""

import time
from collections import Counter
from collections.abc import Sequence

from stocktake.cleanup.actions.base import Context, Item
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.files.stray import stray_files
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileFacts, FileStore
from stocktake.units import file_path, file_unit


def current_root(context: Context) -> Root:
    """The registry's root, with nothing remembered from an earlier look."""
    if context.site.catalog_failure:
        raise context.site.catalog_failure
    code = context.registry.code
    root = next((root for root in roots(context.site) if any(holder.code == code for holder in root.holders)), None)
    if root is None:
        raise Refused(f"{code} no longer has `files`.")
    if root.has_unknown_claims:
        raise Refused("A registry without `files` has the same root, so any file there may be its file.")
    root.require_mounted()
    has_marker = any(holder.settings.marker for holder in root.holders)
    if not has_marker and _is_bare(root.store) and any(holder.expects_files() for holder in root.holders):
        raise Unreadable(f"{root.store.location} holds no file, so its volume may not be mounted")
    return root


def require_quarantine(store: FileStore, marker: str | None) -> None:
    """For a root that should hold quarantined files, whatever its rows expect."""
    store.require_mounted(marker)
    if not marker and _is_bare(store):
        raise Unreadable(f"{store.location} holds no file, not even in quarantine, so its volume may not be mounted")


def _is_bare(store: FileStore) -> bool:
    """An empty mount point often holds a .gitkeep or the like."""
    paths = (path for path, _ in store.listing(may_skip=lambda _: True))
    return all(path.startswith(".") and not path.startswith(QUARANTINE_FOLDER) for path in paths)


def still_stray(root: Root, units: Sequence[str]) -> dict[str, FileFacts]:
    paths = [path for path in map(file_path, units) if not root.is_ignored(path)]
    return {file_unit(path): facts for path, facts in stray_files(root, paths, len(paths), Counter())}


def as_planned(facts: FileFacts) -> dict[str, float]:
    return {"size": facts.size, "modified": facts.modified}


def objection_to(item: Item, facts: FileFacts | None, root: Root) -> str | None:
    if facts is None:
        return "no longer stray"
    if as_planned(facts) != item.detail:
        return "its size or modification time differs from the plan's"
    if root.grace and time.time() - max(facts.modified, facts.changed) < root.grace.total_seconds():
        return "changed within the grace period"
    return None
