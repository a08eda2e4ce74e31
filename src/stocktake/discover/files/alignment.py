"""Proposes templates, by lining up the paths in which an anchor stands in the same form and place.

Each part of those paths becomes the first of these that the rows agree on: a field, if it varies with a value of the
row; a literal, if it is a word that several of the paths share; and otherwise a wildcard. So a date, a number, a code
or a name that the database holds is never a literal, even if every path has the same one today. Whether a proposal
holds is for a trial to say.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stocktake.discover import hints
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.shapes import ALGORITHMS, extension, is_word, plain_name
from stocktake.discover.files.spans import Span, Spans
from stocktake.files.template import literal

_PATHS_PER_ROW = 12
_MOST_PROPOSALS = 8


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
        self._spans = {
            pair: [span for span in spans.of_row(pair.entry, pair.path) if not span.overlaps(pair.anchor)]
            for pair in pairs
        }
        self._support: defaultdict[_Spot, set[RowEntry]] = defaultdict(set)
        self._texts: defaultdict[_Spot, set[str]] = defaultdict(set)
        for pair in pairs:
            for span in self._spans.get(pair, ()):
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
                end = [PathPart("*", "wildcard")]
            yield pair.entry, (*parts, *end)

    def _fields(self, pair: _Pair) -> Iterator[tuple[Span, PathPart]]:
        def support(span: Span) -> int:
            return len(self._support[_spot(pair, span.start, span.field)])

        def preference(span: Span) -> tuple[object, ...]:
            is_label, is_key = hints.is_label(span.source[-1]), span.source == self._anchor.table.key
            kind = "[" in span.steps, span.source != self._anchor.source, is_label
            return -support(span), span.start - span.end, *kind, len(span.source), len(span.steps), not is_key

        left = sorted((span for span in self._spans.get(pair, ()) if self._is_proved(pair, span)), key=preference)
        while left:
            best = left[0]
            rivals = [span for span in left if span[:2] == best[:2] and support(span) == support(best)]
            left = [span for span in left if not span.overlaps(best)]
            text = pair.path[best.start : best.end]
            # Two columns with equal numbers today, such as `id` and `user_id`, will part tomorrow. A value that is the
            # same in every row may or may not be what names the folder. A wildcard is right either way.
            is_contested = text.replace("/", "").isdigit() and any(
                span.source != best.source and "[" not in span.steps for span in rivals
            )
            is_constant = (
                self._rows > 1 and "/" not in text and len(self._texts[_spot(pair, best.start, best.field)]) == 1
            )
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
        if span.source == self._anchor.source and "[" not in span.steps and not self._anchor.is_number:
            return True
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
            return PathPart("*", "wildcard")
        if plain_name(text) in self._data_names or plain_name(text) in self._own_names:
            return PathPart("*", "wildcard", literal(text))
        rows = min(len(self._support[0, word]) for word in re.findall(r"[^\W\d_]+", text))
        is_shared = (rows > 1 or self._rows == 1) and (len(text) > 3 or rows >= 0.15 * self._rows)
        return PathPart(literal(text), "word") if is_shared else PathPart("*", "wildcard")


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
    yield written(
        PathPart(part.fallback, "field") if part.kind == "wildcard" and part.fallback else part for part in parts
    )
    yield narrowest(parts)
    loose = [at for at, part in enumerate(parts) if part.kind in ("word", "field")]
    name_start = _name_start(parts)
    for wild in (*([at] for at in loose), [at for at in loose if at >= name_start]):
        yield written(_ANY if at in wild else part for at, part in enumerate(parts))
    if is_distinctive:
        text = written(parts)
        yield f"**/{text}"
        yield re.sub(r"(?<![^/])(\*/)+", "**/", text)
        if is_in_name(parts):
            name = written(parts[name_start:])
            if parts[0].kind == "word" and name_start:
                yield f"{parts[0].text}/**/{name}"
            yield f"**/{name}"
        if parts[-1].kind == "extension" and parts[-2].kind == "anchor":
            yield f"{written(parts[:-1])}*"


def without_the_name(parts: Parts) -> str | None:
    """The proposal with any name in the row's own folder; None if the row has no folder of its own."""
    folder = parts[: _name_start(parts)]
    is_own = any(part.kind == "field" and "[" not in part.text for part in folder)
    return f"{written(folder)}*" if is_own and is_in_name(parts) else None


def is_in_name(parts: Parts) -> bool:
    """Whether the anchor is in the file's name, and not in a folder's."""
    return any(part.kind == "anchor" for part in parts[_name_start(parts) :])


def has_a_definite_name(parts: Parts) -> bool:
    return is_in_name(parts) or all(part.kind != "wildcard" for part in parts[_name_start(parts) :])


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
    end = parts.index(_SLASH, anchor) + 1
    has_a_named_part = parts[end].kind == "word" and parts[end + 1 : end + 2] == (_SLASH,)
    folders = [parts[:end], parts[: end + 2]] if has_a_named_part else [parts[:end]]
    # Without padding, the folder of row 1 also holds those of rows 10 and 100.
    below = "*" if "|groups" in parts[anchor].text and ":0" not in parts[anchor].text else "**"
    templates = [f"{written(folder)}{below}" for folder in folders]
    if has_a_definite_name(parts):
        templates.append(written(parts))
    return templates


def _name_start(parts: Parts) -> int:
    return next((at + 1 for at in reversed(range(len(parts))) if parts[at] == _SLASH), 0)
