"""The last look at a root and its stray files, before an action touches them."""

from collections.abc import Iterable

from stocktake.cleanup.actions.base import Context, Item
from stocktake.cleanup.safeguards import finders_of_rules, is_within_grace
from stocktake.detect.files.keep import Facts, Reason, reasons_to_stay
from stocktake.detect.files.mounted import require_mounted_now
from stocktake.detect.files.roots import Root, roots_of
from stocktake.errors import Refused
from stocktake.integrations.file_store import FileFacts


def current_roots(context: Context) -> list[Root]:
    """The registry's roots, with nothing remembered from an earlier look. Raises if one may not be mounted."""
    if context.site.catalog_failure:
        raise context.site.catalog_failure
    code = context.registry.code
    roots = roots_of(context.site, code)
    if not roots:
        raise Refused(f"{code} no longer has `files`.")
    for root in roots:
        require_mounted_now(root)
    return roots


def existing_files(root: Root, paths: Iterable[str]) -> dict[str, FileFacts]:
    asked = list(paths)
    return dict(root.store.inspector(len(asked)).existing(asked))


def still_stray(root: Root, paths: Iterable[str]) -> dict[str, FileFacts]:
    """Those of `paths` that are there, and that no rule keeps."""
    asked = list(paths)
    staying = reasons_to_stay(asked, Facts(finders_of_rules(root)))
    return existing_files(root, (path for path in asked if path not in staying))


def as_planned(facts: FileFacts) -> dict[str, float]:
    return {"size": facts.size, "modified": facts.modified}


def objection_to(item: Item, facts: FileFacts | None, root: Root) -> str | None:
    """Why a file is not the one that was approved."""
    if facts is None:
        return "no longer stray"
    if any(item.detail.get(name) != value for name, value in as_planned(facts).items()):
        return "its size or modification time differs from the plan's"
    return Reason.RECENT.value if is_within_grace(facts, root) else None
