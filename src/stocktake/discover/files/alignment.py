"""Proposes templates, by lining up the paths in which an anchor stands in the same form and place.

Each part of those paths becomes the first of these that the rows agree on: a field, if it varies with a value of the
row; a literal, if it is a word that several of the paths share; and otherwise a wildcard. So a date, a number, a code
or a name that the database holds is never a literal, even if every path has the same one today. Whether a proposal
holds is for a trial to say.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple
from uuid import UUID

from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.shapes import ALGORITHMS, LONG_HEX, extension, is_word, names_in, plain_name
from stocktake.files.template import EACH, Source, digest, literal, source_text

_DIGITS = re.compile(r"\d+")
_GROUPED_DIGITS = [
    (width, re.compile(rf"(?<![^\W_])(?=((?:\d{{{width}}}/)+\d{{{width}}})(?!\d))")) for width in (1, 2, 3, 4)
]
_SEGMENT = re.compile(r"[^/]+")
_LONG = 8  # characters of a value that are no coincidence
_PATHS_PER_ROW = 12
_MOST_PROPOSALS = 8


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


class PathPart(NamedTuple):
    """A stretch of a path, and what stands for it in a template."""

    text: str
    kind: str  # "anchor", "field", "word", "extension", "separator" or "wildcard"
    fallback: str = ""  # a narrower choice, for where a wildcard would take in too many files


class _Pair(NamedTuple):
    entry: RowEntry
    path: str
    anchor: Span


_ANY = PathPart("*", "wildcard")
_SLASH = PathPart("/", "separator")
Parts = tuple[PathPart, ...]
_Spot = tuple[int, str]  # a field or a word, and how many folders lie between it and the anchor


class Spans:
    """Finds a row's values in a path, in each of the forms that a template can give them."""

    def __init__(self, anchor: Anchor) -> None:
        self._anchor = anchor
        self._has_folders = any("/" in value for _, value in anchor.entries)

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
        found += _texts(source, _digests(value), path)
        if not found:
            found += _cut_up(source, _whole_forms(value) | _digests(value), path)
        before_the_extension = (span for span in sorted(found) if span.start < len(path) - len(extension(path)))
        return list({span.steps: span for span in before_the_extension}.values())

    def of_row(self, entry: RowEntry, path: str) -> Iterator[Span]:
        """Every value of the row and of its parents, and the folders that are cut from the anchor or the key."""
        anchor, lowered, holds_a_hash = self._anchor, path.lower(), LONG_HEX.search(path)
        values = {source: texts[entry.row] for source, texts in self._other_values.items()}
        for source, value in (values | {anchor.source: entry.value}).items():
            if holds_a_hash and value and (hashed := list(_texts(source, _digests(value), path))):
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
        values = [entry.value, *(texts[entry.row] for texts in self._other_values.values())]
        return {name for value in values for name in names_in(value)}

    @cached_property
    def _other_values(self) -> dict[Source, list[str]]:
        sample = self._anchor.sample
        own = (source for source in sample.sources if sample.table.columns[source[0]].category not in "BD")
        sources = (source for source in (*own, *sample.parent_sources()) if EACH not in source)
        return {each: sample.texts(each) for each in sources if not hints.is_size(each[-1])}


@lru_cache(maxsize=4096)
def _forms(value: str, *, has_folders: bool) -> dict[str, str]:
    """A value's forms, by their steps."""
    forms = _whole_forms(value)
    if has_folders:
        forms["|name"] = base_name(value)
    if ending := extension(value):
        forms |= {f"{steps}|stem": text.removesuffix(ending) for steps, text in forms.items()}
    if not ending:
        cases = {"|lower": value.lower(), "|upper": value.upper()}
        forms |= {steps: text for steps, text in cases.items() if text != value}
    return forms


def _texts(source: Source, forms: dict[str, str], path: str) -> Iterator[Span]:
    for steps, text in forms.items():
        # Where the whole name stands, its stem would leave the extension behind as if that were a literal.
        whole = forms[steps.removesuffix("|stem")] if steps.endswith("|stem") else None
        start = -1
        while text and (start := path.find(text, start + 1)) >= 0:
            end = start + len(text)
            starts_in_a_word = start > 0 and path[start - 1 : start + 1].isalnum() and len(text) < 2 * _LONG
            ends_in_a_word = end < len(path) and path[end - 1 : end + 1].isalnum()
            if not (starts_in_a_word or ends_in_a_word or (whole and path.startswith(whole, start))):
                yield Span(start, end, source, steps)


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
                        rest = f"{steps}[{len(text) - len(name)}:]"
                        yield Span(segment.start(), segment.start() + len(name), source, rest)
        if path.count("/") * 4 >= len(text) - 4:
            for width in (1, 2, 3, 4):
                grouped = "/".join(text[at : at + width] for at in range(0, len(text), width))
                if not len(text) % width and (start := path.find(grouped)) >= 0:
                    yield Span(start, start + len(grouped), source, f"{steps}|groups({width})")


def _whole_forms(value: str) -> dict[str, str]:
    """A UUID may have its dashes in the row and not in the path, or the other way round."""
    if re.fullmatch("[0-9a-f]{32}", value):
        return {"": value, "|dashed": str(UUID(value))}
    if len(value) == 36 and value.count("-") == 4:
        return {"": value, "|nodash": value.replace("-", "")}
    return {"": value}


@lru_cache(maxsize=4096)
def _digests(value: str) -> dict[str, str]:
    return {f"|{algorithm}": digest(algorithm, value) for algorithm in ALGORITHMS}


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
                for start in _offsets(folder[0], text, is_digest=steps[1:] in ALGORITHMS):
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


def propose(anchor: Anchor, paths: Mapping[RowEntry, Sequence[str]], data_names: Collection[str]) -> list[Parts]:
    """`paths` holds the files that may be each entry's. `data_names` are words that rows hold."""
    spans = Spans(anchor)
    groups: defaultdict[tuple[str, int], list[_Pair]] = defaultdict(list)
    for entry, near in paths.items():
        pairs = [_Pair(entry, path, span) for path in near for span in spans.of_anchor(entry, path)]
        kept = list(dict.fromkeys(pair.path for pair in pairs))[:_PATHS_PER_ROW]
        for pair in pairs:
            if pair.path in kept:
                groups[pair.anchor.steps, min(pair.path.count("/", pair.anchor.end), 1)].append(pair)
    proposals: list[Parts] = []
    for pairs in groups.values():
        votes = Counter(parts for _, parts in set(_Alignment(anchor, pairs, spans, data_names).templates()))
        proposals += sorted(votes, key=lambda parts: (-votes[parts], parts))[:_MOST_PROPOSALS]
    return proposals


class _Alignment:
    def __init__(self, anchor: Anchor, pairs: Sequence[_Pair], spans: Spans, data_names: Collection[str]) -> None:
        self._anchor, self._pairs, self._data_names = anchor, pairs, data_names
        self._own_names = set.intersection(*(spans.names_of_row(entry) for entry in {pair.entry for pair in pairs}))
        self._rows = len({pair.entry for pair in pairs})
        self._spans: dict[_Pair, list[Span]] = {}
        self._support: defaultdict[_Spot, set[RowEntry]] = defaultdict(set)
        self._texts: defaultdict[_Spot, set[str]] = defaultdict(set)
        for pair in pairs:
            self._spans[pair] = [span for span in spans.of_row(pair.entry, pair.path) if not span.overlaps(pair.anchor)]
            for span in self._spans[pair]:
                spot = _spot(pair, span.start, span.field)
                self._support[spot].add(pair.entry)
                self._texts[spot].add(pair.path[span.start : span.end])
            for word in re.finditer(r"[^\W\d_]+", pair.path):
                self._support[0, word[0]].add(pair.entry)

    def templates(self) -> Iterator[tuple[RowEntry, Parts]]:
        for pair in self._pairs:
            parts, at = [], 0
            for span, part in sorted([(pair.anchor, PathPart(pair.anchor.field, "anchor")), *self._fields(pair)]):
                parts += [*self._between(pair.path, at, span.start), part]
                at = span.end
            end = list(self._between(pair.path, at, len(pair.path)))
            # A name's digest cannot be the start of another's, so the end may stay open for names with no extension.
            is_hashed = self._anchor.holds_file_names and pair.anchor.steps[1:] in ALGORITHMS
            if is_hashed and at == pair.anchor.end and end and pair.path[at:] == extension(pair.entry.value):
                end = [_ANY]
            yield pair.entry, (*parts, *end)

    def _fields(self, pair: _Pair) -> Iterator[tuple[Span, PathPart]]:
        def support(span: Span) -> int:
            return len(self._support[_spot(pair, span.start, span.field)])

        def preference(span: Span) -> tuple[object, ...]:
            is_label, is_key = hints.is_label(span.source[-1]), span.source == self._anchor.table.key
            kind = "[" in span.steps, span.source != self._anchor.source, is_label
            return -support(span), span.start - span.end, *kind, len(span.source), len(span.steps), not is_key

        left = sorted((span for span in self._spans[pair] if self._is_proved(pair, span)), key=preference)
        while left:
            best = left[0]
            rivals = [span for span in left if span[:2] == best[:2] and support(span) == support(best)]
            left = [span for span in left if not span.overlaps(best)]
            text = pair.path[best.start : best.end]
            # Two columns with equal numbers today, such as `id` and `user_id`, will part tomorrow. A value that is the
            # same in every row may or may not be what names the folder. A wildcard is right either way.
            others = [span for span in rivals if span.source != best.source and "[" not in span.steps]
            is_contested = text.replace("/", "").isdigit() and bool(others)
            texts = self._texts[_spot(pair, best.start, best.field)]
            is_constant = self._rows > 1 and "/" not in text and len(texts) == 1
            # Likewise, `17/17.jpg` may be the id's own folder or one for its last digits.
            is_the_anchor = best.source == self._anchor.source
            is_a_folder = pair.path[best.end :].startswith("/") and "groups" not in best.steps
            may_be_a_remainder = is_the_anchor and self._anchor.is_number and is_a_folder
            is_doubtful = is_contested or (is_a_folder and self._is_a_needless_name(pair, best))
            is_constant = is_constant and not hints.is_an_extension(best.source[-1])
            if is_constant or may_be_a_remainder or (is_doubtful and not is_the_anchor):
                yield best, PathPart(re.sub("[^/]+", "*", text), "wildcard", best.field)
            else:
                yield best, PathPart(best.field, "field")

    def _is_a_needless_name(self, pair: _Pair, span: Span) -> bool:
        """A folder may keep its name when its row gets another. Where an id tells the file, that name is left open."""
        anchor, text = self._anchor, pair.path[span.start : span.end]
        is_an_id = anchor.is_key or (anchor.is_distinctive and not anchor.holds_file_names)
        has_an_id = is_an_id or any(each.source in (anchor.table.key, ("uuid",)) for each in self._spans[pair])
        is_a_name = hints.can_be_renamed(span.source[-1]) and span.steps in ("", "|lower", "|upper")
        return has_an_id and is_a_name and span.source != anchor.table.key and not ("/" in text or extension(text))

    def _is_proved(self, pair: _Pair, span: Span) -> bool:
        spot = _spot(pair, span.start, span.field)
        rows, varies = len(self._support[spot]), len(self._texts[spot]) > 1
        # A type such as `image/jpeg` gives today's extensions only by luck.
        if span.start >= len(pair.path) - len(extension(pair.path)) and not hints.is_an_extension(span.source[-1]):
            return False
        if "[" in span.steps:
            return varies and rows >= 0.8 * self._rows
        if rows < max(2, 0.4 * self._rows):
            return False
        is_a_folder = pair.path[span.end :].startswith("/") and f"/{pair.path}"[span.start] == "/"
        return varies or (is_a_folder and not span.steps) or hints.is_an_extension(span.source[-1])

    def _between(self, path: str, start: int, end: int) -> Iterator[PathPart]:
        ending = extension(path)
        if not (ending and end == len(path) and start <= end - len(ending)):
            ending = ""
        for piece in re.finditer(r"/|[^/]+", path[start : end - len(ending)]):
            at, to = start + piece.start(), start + piece.end()
            if piece[0] == "/":
                yield _SLASH
            elif path[to : to + 1] == "/" and (at == 0 or path[at - 1] == "/"):
                yield self._word_or_wildcard(piece[0])
            else:
                for token in re.finditer(r"([^\W_]+)|[\W_]+", piece[0]):
                    if token[1] or not token[0].isprintable():
                        yield self._word_or_wildcard(token[0])
                    else:
                        yield PathPart(literal(token[0]), "separator")
        if ending:
            yield PathPart(".*", "extension", ending)

    def _word_or_wildcard(self, text: str) -> PathPart:
        if not is_word(text):
            return _ANY
        if plain_name(text) in self._data_names or plain_name(text) in self._own_names:
            return PathPart("*", "wildcard", literal(text))
        rows = min(len(self._support[0, word]) for word in re.findall(r"[^\W\d_]+", text))
        return PathPart(literal(text), "word") if rows > 1 or self._rows == 1 else _ANY


def _spot(pair: _Pair, start: int, text: str) -> _Spot:
    first, last = sorted((start, pair.anchor.start))
    folders = pair.path.count("/", first, last) + 1
    return (folders if start > pair.anchor.start else -folders), text


def written(parts: Iterable[PathPart]) -> str:
    """Wildcards that have only punctuation between them become one."""
    text = "".join("\0" if part.text == "*" else part.text for part in parts)
    return re.sub(r"\0(?:[-_. ]*\0)*", "*", text)


def narrowest(parts: Parts) -> str:
    return written(PathPart(part.fallback or part.text, part.kind) for part in parts)


def alternatives(parts: Parts, *, is_distinctive: bool) -> Iterator[str]:
    """What else to try where a proposal misses some rows, or gives some more than one file."""
    narrowed = {part: PathPart(part.fallback, "field") for part in parts if part.kind == "wildcard" and part.fallback}
    yield written(narrowed.get(part, part) for part in parts)
    yield narrowest(parts)
    loose = [at for at, part in enumerate(parts) if part.kind in ("word", "field")]
    name_start = _name_start(parts)
    for wild in (*([at] for at in loose), [at for at in loose if at >= name_start]):
        yield written(_ANY if at in wild else part for at, part in enumerate(parts))
    if is_distinctive:
        text = written(parts)
        yield f"**/{text}"
        yield at_any_depth(text)
        if is_in_name(parts):
            yield f"**/{written(parts[name_start:])}"


def at_any_depth(template: str) -> str:
    return re.sub(r"(?<![^/])(\*/)+", "**/", template)


def without_the_name(parts: Parts) -> str | None:
    """The proposal with any name in the row's own folder; None if the row has no folder of its own."""
    folder = parts[: _name_start(parts)]
    is_own = any(part.kind == "field" and "[" not in part.text for part in folder)
    return f"{written(folder)}*" if is_own and is_in_name(parts) else None


def is_in_name(parts: Parts) -> bool:
    """Whether the anchor is in the file's name, and not in a folder's."""
    return any(part.kind == "anchor" for part in parts[_name_start(parts) :])


def has_a_definite_name(parts: Parts) -> bool:
    return is_in_name(parts) or all(part.fallback or part.kind != "wildcard" for part in parts[_name_start(parts) :])


def extras_by_name(parts: Parts, *, has_extension: bool) -> str:
    """For thumbnails and the like. Tomorrow's may have another style, size or type, so those are left open."""
    name_start = _name_start(parts)
    anchor = next(at for at, part in enumerate(parts) if part.kind == "anchor")
    first_field = next(at for at, part in enumerate(parts) if part.kind in ("field", "anchor") or part.fallback)
    folder = [_ANY if part.kind == "word" and at > first_field else part for at, part in enumerate(parts[:name_start])]
    before, after = parts[name_start:anchor], parts[anchor + 1 :]
    start = written(before)
    if before[1:] and before[-1].kind == "separator":
        start = f"*{before[-1].text}"
    field, end = parts[anchor].text, written(after)
    if after[1:] and after[0].kind == "separator":
        end = f"{after[0].text}*"
    elif not after and has_extension and "|stem" not in field:
        field, end = f"{field[:-1]}|stem}}", ".*"
    return f"{written(folder)}{start}{field}{end}"


def extras_by_folder(parts: Parts) -> list[str]:
    """The whole of a row's folder, and then the part of it that this proposal is about."""
    anchor = next(at for at, part in enumerate(parts) if part.kind == "anchor")
    ends = [at + 1 for at in range(anchor, len(parts)) if parts[at] == _SLASH][:2]
    # Without padding, the folder of row 1 also holds those of rows 10 and 100.
    below = "*" if "|groups" in parts[anchor].text and ":0" not in parts[anchor].text else "**"
    templates = [written(parts[:end]) + below for end in ends]
    if has_a_definite_name(parts):
        templates.append(written(parts))
    return templates


def _name_start(parts: Parts) -> int:
    return next((at + 1 for at in reversed(range(len(parts))) if parts[at] == _SLASH), 0)
