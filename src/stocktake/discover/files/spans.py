"""Finds a row's values in a path, in each of the forms that a template can give them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.shapes import ALGORITHMS, LONG_HEX, extension, names_in
from stocktake.files.template import EACH, Source, digest, source_text

_DIGITS = re.compile(r"\d+")
_GROUPED_DIGITS = [
    (width, re.compile(rf"(?<![^\W_])(?=((?:\d{{{width}}}/)+\d{{{width}}})(?!\d))")) for width in (1, 2, 3, 4)
]
_SEGMENT = re.compile(r"[^/]+")
_LONG = 8  # characters of a value that are no coincidence


class Span(NamedTuple):
    start: int
    end: int
    source: Source
    steps: str  # as a template spells them

    @property
    def field(self) -> str:
        return f"{{{source_text(self.source)}{self.steps}}}"

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Spans:
    def __init__(self, anchor: Anchor) -> None:
        self._anchor = anchor
        self._has_folders = any("/" in value for _, value in anchor.entries)
        self._others: dict[Source, list[str]] | None = None

    def of_anchor(self, entry: RowEntry, path: str) -> list[Span]:
        """The last place where the anchor stands in each of its forms, which is the nearest to the file's name."""
        source, value = self._anchor.source, entry.value
        numbers = [*_numbers(source, value, path)] if self._anchor.is_number else []
        # The last group of `000/000/017` is the whole id only until there are a thousand rows.
        grouped = [span for span in numbers if "groups" in span.steps]
        found = [span for span in numbers if span in grouped or not any(map(span.overlaps, grouped))]
        # Where the name holds the id, a folder that does too may hold only its last digits.
        if not self._anchor.is_shared and any(span.start > path.rfind("/") for span in found):
            found = [span for span in found if span in grouped or span.start > path.rfind("/")]
        if not self._anchor.is_number or value.startswith("0"):
            found += _texts(source, _forms(value, has_folders=self._has_folders), path)
        found += _hashed(source, value, path)
        if not found:
            found += _cut_up(source, _whole_forms(value) | _digests(value), path)
        before_the_extension = (span for span in sorted(found) if span.start < len(path) - len(extension(path)))
        return list({span.steps: span for span in before_the_extension}.values())

    def of_row(self, entry: RowEntry, path: str) -> Iterator[Span]:
        """Every value of the row and of its parents, and the folders that are cut from the anchor or the key."""
        anchor, lowered, holds_a_hash = self._anchor, path.lower(), LONG_HEX.search(path)
        values = {source: texts[entry.row] for source, texts in self._other_values().items()}
        for source, value in (values | {anchor.source: entry.value}).items():
            if holds_a_hash and value and (hashed := _hashed(source, value, path)):
                yield from (*hashed, *_shards(source, value, path))
            elif value.isdigit():
                yield from _numbers(source, value, path)
            elif value and (value[:2].lower() in lowered or "." in value or "/" in value):
                yield from _texts(source, _forms(value, has_folders="/" in value), path)
        yield from _shards(anchor.source, entry.value, path)
        if not anchor.is_key and anchor.table.key in values:
            yield from _shards(anchor.table.key, values[anchor.table.key], path)

    def names_of_row(self, entry: RowEntry) -> set[str]:
        """The names that the row and its parents could give to folders."""
        values = [entry.value, *(texts[entry.row] for texts in self._other_values().values())]
        return {name for value in values for name in names_in(value)}

    def _other_values(self) -> dict[Source, list[str]]:
        if self._others is None:
            sample = self._anchor.sample
            own = (source for source in sample.sources if sample.table.columns[source[0]].category not in "BD")
            sources = (source for source in (*own, *sample.parent_sources()) if EACH not in source)
            self._others = {each: sample.texts(each) for each in sources if not hints.is_size(each[-1])}
        return self._others


@lru_cache(maxsize=4096)
def _forms(value: str, *, has_folders: bool) -> dict[str, str]:
    """A value's forms, by their steps."""
    forms = {"": value}
    if has_folders:
        forms["|name"] = base_name(value)
    if ending := extension(value):
        forms |= {f"{steps}|stem": text.removesuffix(ending) for steps, text in forms.items()}
    if _is_a_uuid(value):
        forms["|nodash"] = value.replace("-", "")
    if not ending:
        forms |= {
            steps: text for steps, text in (("|lower", value.lower()), ("|upper", value.upper())) if text != value
        }
    return forms


def _texts(source: Source, forms: dict[str, str], path: str) -> Iterator[Span]:
    for steps, text in forms.items():
        # Where the whole name stands, its stem would leave the extension behind as if that were a literal.
        whole = forms[steps.removesuffix("|stem")] if steps.endswith("|stem") else None
        for start in _occurrences(text, path):
            end = start + len(text)
            starts_in_a_word = start > 0 and path[start - 1 : start + 1].isalnum() and len(text) < 2 * _LONG
            ends_in_a_word = end < len(path) and path[end - 1 : end + 1].isalnum()
            if not (starts_in_a_word or ends_in_a_word or (whole and path.startswith(whole, start))):
                yield Span(start, end, source, steps)


def _occurrences(text: str, path: str) -> Iterator[int]:
    start = path.find(text) if text else -1
    while start >= 0:
        yield start
        start = path.find(text, start + 1)


def _numbers(source: Source, value: str, path: str) -> Iterator[Span]:
    number = value.lstrip("0")
    if value in path:
        for run in _DIGITS.finditer(path):
            if run[0].lstrip("0") == number and not _is_inside_a_code(path, *run.span()):
                if run[0] == value:
                    yield Span(*run.span(), source, "")
                if len(run[0]) > len(value):
                    yield Span(*run.span(), source, f":0{len(run[0])}")
    if len(value) > 1 or f"0{value}" in path:
        yield from _grouped_numbers(source, value, path)


def _grouped_numbers(source: Source, value: str, path: str) -> Iterator[Span]:
    """As 1234 stands in `000/001/234`."""
    for width, pattern in _GROUPED_DIGITS:
        for found in pattern.finditer(path):
            groups = found[1].split("/")
            for count in range(2, len(groups) + 1):
                digits = "".join(groups[:count])
                is_the_number = digits.lstrip("0") == value.lstrip("0")
                if is_the_number and not re.search(rf"(^|/)0{{{width}}}/$", path[: found.start()]):
                    padding = f":0{len(digits)}" if digits != value else ""
                    end = found.start() + len(digits) + count - 1
                    yield Span(found.start(), end, source, f"{padding}|groups({width})")


def _is_inside_a_code(path: str, start: int, end: int) -> bool:
    """The numbers of `doc17` and `64x48` stand by themselves, and those of a hash do not."""
    return bool(re.search(r"\d[a-wyzA-Z]+$", path[:start]) or re.match(r"[a-wyzA-Z]+\d", path[end:]))


def _cut_up(source: Source, forms: dict[str, str], path: str) -> Iterator[Span]:
    """A value whose start was cut into folders, and one that is all folders."""
    for steps, text in forms.items():
        if len(text) < _LONG or " " in text:
            continue
        if text[-_LONG:] in path:
            for segment in _SEGMENT.finditer(path):
                for name in dict.fromkeys((segment[0], *(segment[0].partition(end)[0] for end in "._"))):
                    if _LONG <= len(name) < len(text) and text.endswith(name):
                        yield Span(
                            segment.start(), segment.start() + len(name), source, f"{steps}[{len(text) - len(name)}:]"
                        )
        if path.count("/") * 4 >= len(text) - 4:
            for width in (1, 2, 3, 4):
                grouped = "/".join(text[at : at + width] for at in range(0, len(text), width))
                if not len(text) % width and (start := path.find(grouped)) >= 0:
                    yield Span(start, start + len(grouped), source, f"{steps}|groups({width})")


def _whole_forms(value: str) -> dict[str, str]:
    return {"": value, "|nodash": value.replace("-", "")} if _is_a_uuid(value) else {"": value}


@lru_cache(maxsize=4096)
def _digests(value: str) -> dict[str, str]:
    return {f"|{algorithm}": digest(algorithm, value) for algorithm in ALGORITHMS}


def _hashed(source: Source, value: str, path: str) -> list[Span]:
    return list(_texts(source, _digests(value), path))


def _is_a_uuid(value: str) -> bool:
    return len(value) == 36 and value.count("-") == 4


def _shards(source: Source, value: str, path: str) -> Iterator[Span]:
    """Folders that are a slice of a value or of its digest.

    Slices of a number are left to a wildcard, since a few small ids cannot tell `id mod 100` from `id mod 1000`.
    """
    folders = list(_SEGMENT.finditer(path, 0, path.rfind("/") + 1))
    # The 1 of `p1.jpg` is no shard, and neither is a part of an id.
    is_numbered = bool(_DIGITS.search(value)) and len(value) < 2 * _LONG and bool(extension(value))
    plain = {} if is_numbered or (value.isdigit() and len(value) <= 20) else _whole_forms(value)
    if folders:
        for steps, text in (plain | _digests(value)).items():
            for folder in folders:
                for start in _offsets(folder[0], text, is_digest=steps not in ("", "|nodash")):
                    end = "" if start == -len(folder[0]) else start + len(folder[0])
                    yield Span(folder.start(), folder.end(), source, f"{steps}[{start}:{end}]")


def _offsets(folder: str, text: str, *, is_digest: bool) -> Sequence[int]:
    """The shorter a folder's name is, the fewer places are tried, or one of them would fit by chance."""
    width = len(folder)
    if width >= len(text):
        return ()
    likely = range(0, 3 * width, width) if is_digest or width == 1 else range(8 if width == 2 else len(text))
    ends = () if is_digest else (-width, -2 * width)
    return [start for start in (*likely, *ends) if text[start:][:width] == folder]
