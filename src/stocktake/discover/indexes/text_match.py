"""Tells whether sampled chunks were cut from a column of their rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stocktake.db.tables import Column
from stocktake.detect.mirrors.texts import Fingerprint
from stocktake.discover.indexes.sources import Sample, Source

_FEWEST_CHARACTERS = 12  # fewer may be found in a row by chance
_BEARS_OUT = 0.8


@dataclass(frozen=True)
class TextMatch:
    column: str
    path: str
    sound_share: float  # of the rows tried, those that would not be stale
    found_share: float  # of the chunks tried, those that are in their row

    @property
    def is_borne_out(self) -> bool:
        return self.sound_share >= _BEARS_OUT


def text_paths_of(source: Source, points: Sequence[Sample]) -> list[str]:
    """The library's own field, or else the longest one: a title that every chunk repeats is not the chunk's text."""
    if source.layout:
        return [source.layout.text]
    lengths: Counter[str] = Counter()
    for point in points:
        lengths.update(
            {
                path: len(values[0])
                for path, values in point.items()
                if path and isinstance(values[0], str) and " " in values[0]
            }
        )
    return [path for path, _ in lengths.most_common(1)]


def compare_text(
    points_of: dict[str, list[Sample]], texts: dict[str, str], column: Column, path: str
) -> TextMatch | None:
    """None unless enough of the chunks are in their rows to show that these are the right rows."""
    sound = chunks = found = characters = 0
    for unit, text in texts.items():
        copies = Counter(Fingerprint.of(point.get(path, [])) for point in points_of[unit])
        times = {chunk: chunk.occurrences(text, count) for chunk, count in copies.items() if chunk.length}
        sound += all(count >= copies[chunk] for chunk, count in times.items())
        chunks, found = chunks + len(times), found + sum(map(bool, times.values()))
        characters += sum(chunk.length for chunk, count in times.items() if count)
    if characters < _FEWEST_CHARACTERS or found < 0.3 * chunks:
        return None
    return TextMatch(column.name, path, sound / len(texts), found / chunks)
