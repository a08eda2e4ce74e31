"""Finds the folders that a value names, as a row does that stands for a whole course, album or export."""

import re
from collections import defaultdict
from collections.abc import Sequence, Set

from stocktake.packing import batches
from stocktake.references.mentions.columns import pieces, text_sources
from stocktake.references.mentions.names import NameFinder
from stocktake.references.mentions.search import CANDIDATES_OF_A_REMOVAL
from stocktake.references.mentions.spelling import LONG_STEM
from stocktake.site import Site


def named_folders(site: Site, unknown: Set[str], known: Set[str]) -> dict[str, str]:
    """The folders in whose name a value ends, each with its column. It reads everything that it may.

    Rows refer to some files in the `known` ones. Such a folder is often named like its row's key or page, as `posts/12`
    is, so there only a path counts, and none in a URL.
    """
    by_name, named = defaultdict(list), dict[str, str]()
    for folder in unknown | known:
        if name := (_path if folder in known else _id_or_path)(folder.removesuffix("/").split("/")):
            by_name[name].append(folder)
    for names in batches(list(by_name), CANDIDATES_OF_A_REMOVAL):
        finder = NameFinder(names)
        for source in (source for source in text_sources(site) if source.columns):
            for column, text in pieces(site.reader, source):
                for hit in (hit for hit in finder.hits(text) if hit.ends_a_value):
                    for folder in by_name[hit.name]:
                        if folder in unknown or "://" not in hit.path:
                            named.setdefault(folder, f"{source.head.qualified}.{column.name}")
                    if all(folder in named for folder in by_name[hit.name]):
                        by_name[hit.name] = []
                        finder.forget(hit.name)
    return named


def _id_or_path(parts: Sequence[str]) -> str | None:
    return parts[-1] if len(parts[-1]) >= LONG_STEM else _path(parts)


def _path(parts: Sequence[str]) -> str | None:
    """The last two parts. One word such as `old`, or a date, is in any database by chance."""
    name = "/".join(parts[-2:])
    return name if len(parts) > 1 and re.search(r"[^\W\d]", name) else None
