"""Files that no row names and that are no fault: thumbnails, caches and housekeeping."""

import re
from collections.abc import Sequence

from stocktake.discover.draft import Draft
from stocktake.discover.matches import Match
from stocktake.discover.place import Place, base_name
from stocktake.discover.toml_text import Block
from stocktake.integrations.file_store import fold

_SIZE_NAMES = "thumb|thumbnail|small|medium|large|preview"
_ENDINGS = (
    r"[-_]\d+x\d+\.\w+",
    r"\.\w+\.\d+x\d+[^/]*\.\w+",
    rf"[-_](?:{_SIZE_NAMES})\.\w+",
    r"\.(?:jpe?g|png|gif)\.(?:webp|avif)",
)
_BEGINNING = rf"(?:{_SIZE_NAMES})[-_]"
# Where sorl-thumbnail, django-imagekit and django-versatileimagefield keep what they can make again.
_CACHES = {"/cache/": r"cache/\w\w/\w\w/\w{32}\.", "/CACHE/": "CACHE/", "/__sized__/": "__sized__/"}


def excuse(draft: Draft, block: Block, place: Place, matches: Sequence[Match], known: set[str]) -> None:
    """One section's `ignore` and `derived` hold for the whole root."""
    caches, derived = _caches(place, known), _derived(place, known)
    unplaced: set[str] = set()
    for each in matches:
        if each.is_chance:
            unplaced.update(_top_folder(path) for path in each.elsewhere)
            draft.attention.append(
                f"{each.candidate.label} holds the names of files in {place.root}, but not their folders. Write the "
                "rule in SQL as its `path`, then remove its `where`, and the `ignore` that stands in for the rule."
            )
    block.set("ignore", [*place.ignore, *caches, *sorted(unplaced)[:50]] or None, "never stray")
    block.set("derived", derived, "thumbnails belong to their original's row")


def unexplained(place: Place, matches: Sequence[Match], known: set[str]) -> list[str]:
    """The listed files that no column names and that nothing excuses."""
    excused = set(map(fold, known.union(*(each.elsewhere for each in matches if each.is_chance))))
    caches = tuple(folder[1:] for folder in _caches(place, known))
    derived, stems = _derived(place, known), _stems(known)
    others = (path for path in place.paths if fold(path) not in excused and not path.startswith(caches))
    return sorted(path for path in others if not (derived and _is_derived(derived, path, stems)))


def _caches(place: Place, known: set[str]) -> list[str]:
    others = [path for path in place.paths if path not in known]
    return [folder for folder, shape in _CACHES.items() if any(re.match(shape, path) for path in others)]


def _derived(place: Place, known: set[str]) -> str | None:
    """One pattern for every kind of thumbnail that the place holds."""
    others, stems = [path for path in place.paths if path not in known], _stems(known)

    def is_used(pattern: str) -> bool:
        return any(_is_derived(pattern, path, stems) for path in others)

    endings = "|".join(ending for ending in _ENDINGS if is_used(rf"^(?P<stem>.+){ending}$"))
    if not is_used(begun := rf"^{_BEGINNING}(?P<stem>.+)\.\w+$"):
        return rf"^(?P<stem>.+?)(?:{endings})$" if endings else None
    # A pattern has only one stem, so the beginning counts where no ending does.
    return rf"^(?:(?=.+(?:{endings})$)|{_BEGINNING})(?P<stem>.+?)(?:{endings}|\.\w+)$" if endings else begun


def _stems(paths: set[str]) -> set[str]:
    return {base_name(path).rpartition(".")[0] for path in paths}


def _is_derived(pattern: str, path: str, stems: set[str]) -> bool:
    found = re.match(pattern, base_name(path))
    return found is not None and found["stem"] in stems


def _top_folder(path: str) -> str:
    folder, slash, _ = path.partition("/")
    return f"/{folder}/" if slash and re.fullmatch(r"[\w .-]*[^\W\d][\w .-]*", folder) else "*"
