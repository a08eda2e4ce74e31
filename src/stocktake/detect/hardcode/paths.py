"""Reviews the source files below one configured path."""

import os
from collections.abc import Iterator
from pathlib import Path

from stocktake.detect.hardcode.scripts import Review, review_script
from stocktake.detect.hardcode.vocabulary import Vocabulary
from stocktake.detect.hardcode.vue import review_component
from stocktake.errors import Unreadable
from stocktake.sources.source_tree import read_source, source_files
from stocktake.units import file_unit

_LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".vue": "vue",
    ".py": "python",
}


def review_path(root: Path, home: Path, vocabulary: Vocabulary, failures: list[Unreadable]) -> Iterator[dict[str, str]]:
    """The faults of each file, by `file:line` from the folder `home`. What cannot be read joins `failures`."""
    root, home = Path(os.path.normpath(root)), Path(os.path.normpath(home))
    for path in source_files(root, home, _LANGUAGES, failures.append):
        try:
            source = read_source(path, vocabulary.appears_in)
        except Unreadable as error:
            failures.append(error)
            continue
        if source is None:
            yield {}
            continue
        name, review = file_unit(os.path.relpath(path, home)), review_source(source, path.suffix, vocabulary)
        if review.unparsed:
            failures.append(Unreadable(f"cannot parse {name}:{min(review.unparsed)}, which mentions catalog data"))
        yield {f"{name}:{line}": fault for line, fault in review.standing().items()}


def review_source(source: str, suffix: str, vocabulary: Vocabulary) -> Review:
    review = Review()
    if suffix == ".vue":
        review_component(source, vocabulary, review)
    else:
        review_script(source, _LANGUAGES[suffix], vocabulary, review)
    return review
