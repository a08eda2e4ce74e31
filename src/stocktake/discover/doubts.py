"""What `init` cannot settle about files, for its to-do list."""

import re
from collections.abc import Sequence

from stocktake.discover.file_columns import FILE_WORDS, Candidate
from stocktake.discover.matches import Match
from stocktake.discover.place import Place

_LOCAL_FILE = re.compile(r"(?!.*//)[^\n@]+\.[A-Za-z]\w{1,4}")
_LARGE_SHARE = 0.2
_FEW_FILES = 3


def seems_lost(candidate: Candidate, matches: Sequence[Match]) -> bool:
    """Whether a column that names no file still looks as if it should."""
    names = [each.value for each in candidate.samples if _LOCAL_FILE.fullmatch(each.value)]
    if candidate.is_history or 2 * len(names) <= len(candidate.samples) or not FILE_WORDS.search(candidate.column.name):
        return False
    has_sibling = any(each.candidate.table == candidate.table for each in matches)
    is_label = candidate.is_label or (has_sibling and candidate.column.name.lower().endswith("name"))
    return not is_label or all("/" in name for name in names)


def about_lost(candidate: Candidate) -> str:
    return (
        f"{candidate.label} seems to name files, but none of them was found. Either they are lost, or they lie in a "
        "folder that was not given. Nothing checks them until you switch on its section, with the right `root`."
    )


def about_match(match: Match, place: Place, code: str) -> list[str]:
    label, notes = match.candidate.label, []
    if match.layout.only_prefixed and not match.is_shared:
        notes.append(f"{label} also names files outside {place.root}, and nothing checks those.")
    elif match.is_shared and match.role == "keeper":
        notes.append(
            f"{label} names files in {place.root} and elsewhere. To find its missing files, replace "
            f"the `where` of {code} by a condition for the rows whose files lie there."
        )
    elif match.role == "keeper" and match.candidate.form != "text" and not match.is_chance:
        notes.append(
            f"{label} may be a log or a copy, so its missing files are not reported. If each of its values must have "
            f"a file in {place.root}, remove the `where` of {code}."
        )
    if match.layout.placeholders and match.role == "owner":
        notes.append(
            f"{label} holds {', '.join(match.layout.placeholders)}, taken for a placeholder that needs no file in "
            f"{place.root}. If it needs one, remove the `nullif` from the `path` of {code}."
        )
    return notes


def about_rest(place: Place, rest: Sequence[str], unread: Sequence[str]) -> list[str]:
    """`rest` holds the files that nothing explains, and `unread` the columns that were not searched to the end."""
    advice = "Before you quarantine stray files there, make sure that no column names them."
    if rest and unread:
        more = " and other columns" if len(unread) > 1 else ""
        return [f"{unread[0]}{more} could not be searched in full for the files in {place.root}. {advice}"]
    if len(rest) >= max(_FEW_FILES, _LARGE_SHARE * len(place.paths)):
        share = f"{len(rest):,} of the {len(place.paths):,} files listed in {place.root}"
        return [f"No column was found for {share}, such as {rest[0]}. {advice}"]
    return []
