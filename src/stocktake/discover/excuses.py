"""Files that no row names and that are no fault: thumbnails, caches and housekeeping."""

import re
from collections.abc import Sequence

from stocktake.discover.draft import Draft
from stocktake.discover.file_columns import Match
from stocktake.discover.place import Place, base_name
from stocktake.discover.toml_text import Block

_SIZE_NAMES = "thumb|thumbnail|small|medium|large|preview"
_THUMBNAILS = (
    r"^(?P<stem>.+)[-_]\d+x\d+\.\w+$",
    r"^(?P<stem>.+)\.\w+\.\d+x\d+[^/]*\.\w+$",
    rf"^(?P<stem>.+)[-_](?:{_SIZE_NAMES})\.\w+$",
    rf"^(?:{_SIZE_NAMES})[-_](?P<stem>.+)\.\w+$",
)
# Where sorl-thumbnail, django-imagekit and django-versatileimagefield keep what they can make again.
_CACHES = {"/cache/": r"cache/\w\w/\w\w/\w{32}\.", "/CACHE/": "CACHE/", "/__sized__/": "__sized__/"}


def excuse(draft: Draft, block: Block, place: Place, matches: Sequence[Match], known: set[str]) -> None:
    """One section's `ignore` and `derived` hold for the whole root."""
    others = [path for path in place.paths if path not in known]
    caches = [folder for folder, shape in _CACHES.items() if any(re.match(shape, path) for path in others)]
    unplaced: set[str] = set()
    for each in matches:
        if each.is_chance:
            unplaced.update(_top_folder(path) for path in each.elsewhere)
            draft.attention.append(
                f"{each.candidate.label} holds the names of files in {place.root}, but not their folders. Write the "
                "rule in SQL as its `path`, then remove its `where`, and the `ignore` that stands in for the rule."
            )
    block.set("ignore", [*place.ignore, *caches, *sorted(unplaced)[:50]] or None, "never stray")
    names = {base_name(path) for path in others}
    stems = {base_name(path).rpartition(".")[0] for path in known}
    thumbnails = {
        pattern: sum(found["stem"] in stems for name in names if (found := re.match(pattern, name)))
        for pattern in _THUMBNAILS
    }
    best = max(thumbnails, key=lambda pattern: thumbnails[pattern])
    block.set("derived", best if thumbnails[best] else None, "thumbnails belong to their original's row")


def _top_folder(path: str) -> str:
    folder, slash, _ = path.partition("/")
    return f"/{folder}/" if slash and re.fullmatch(r"[\w .-]*[^\W\d][\w .-]*", folder) else "*"
