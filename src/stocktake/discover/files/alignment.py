"""Proposes templates, by lining up the paths in which an anchor stands in the same form and place.

Each part of those paths becomes the first of these that the rows agree on: a field, if it varies with a value of the
row; a literal, if it is a word that several of the paths share; and otherwise a wildcard. So a date, a number or a code
is never a literal, even if every path has the same one today. Whether a proposal holds is for a trial to say.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from stocktake.discover import hints
from stocktake.discover.files.anchors import Anchor
from stocktake.discover.files.keys import ALGORITHMS, extension
from stocktake.discover.files.samples import Entry
from stocktake.discover.files.shapes import is_word
from stocktake.discover.files.spans import Span, Spans
from stocktake.references.template import literal

_PATHS_PER_ROW = 12
_MOST_PROPOSALS = 8


class Part(NamedTuple):
    """A stretch of a path, and what stands for it in a template."""

    text: str
    kind: str  # "anchor", "field", "word", "extension", "separator" or "wildcard"
    fallback: str = ""  # a narrower choice, for where a wildcard would take in too many files


class _Pair(NamedTuple):
    entry: Entry
    path: str
    anchor: Span


Parts = tuple[Part, ...]
_Spot = tuple[int, str]  # a field or a word, and how many folders lie between it and the anchor


def propose(anchor: Anchor, paths: Mapping[Entry, Sequence[str]], identities: Collection[str]) -> list[Parts]:
    """`paths` holds the files that may be each entry's. `identities` are words that name a user or a tenant."""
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
        votes = Counter(parts for _, parts in set(_Alignment(anchor, pairs, spans, identities).templates()))
        proposals += sorted(votes, key=lambda parts: (-votes[parts], parts))[:_MOST_PROPOSALS]
    return proposals


class _Alignment:
    def __init__(self, anchor: Anchor, pairs: Sequence[_Pair], spans: Spans, identities: Collection[str]) -> None:
        self._anchor, self._pairs, self._identities = anchor, pairs, identities
        self._rows = len({pair.entry for pair in pairs})
        self._spans = {
            pair: [span for span in spans.of_row(pair.entry, pair.path) if not span.overlaps(pair.anchor)]
            for pair in pairs
        }
        self._support: defaultdict[_Spot, set[Entry]] = defaultdict(set)
        self._texts: defaultdict[_Spot, set[str]] = defaultdict(set)
        for pair in pairs:
            for span in self._spans.get(pair, ()):
                spot = _spot(pair, span.start, span.field)
                self._support[spot].add(pair.entry)
                self._texts[spot].add(pair.path[span.start : span.end])
            for word in re.finditer(r"[^\W\d_]+", pair.path):
                self._support[0, word[0]].add(pair.entry)

    def templates(self) -> Iterator[tuple[Entry, Parts]]:
        for pair in self._pairs:
            parts, at = [], 0
            for span, part in sorted([(pair.anchor, Part(pair.anchor.field, "anchor")), *self._fields(pair)]):
                parts += [*self._between(pair.path, at, span.start), part]
                at = span.end
            end = list(self._between(pair.path, at, len(pair.path)))
            # A name's digest cannot be the start of another's, so the end may stay open for names with no extension.
            is_hashed = self._anchor.holds_file_names and pair.anchor.steps[1:] in ALGORITHMS
            if is_hashed and at == pair.anchor.end and end and pair.path[at:] == extension(pair.entry.value):
                end = [Part("*", "wildcard")]
            yield pair.entry, (*parts, *end)

    def _fields(self, pair: _Pair) -> Iterator[tuple[Span, Part]]:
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
            if is_constant or may_be_a_remainder or (is_doubtful and not is_the_anchor):
                yield best, Part(re.sub("[^/]+", "*", text), "wildcard", best.field)
            else:
                yield best, Part(best.field, "field")

    def _is_a_needless_name(self, pair: _Pair, span: Span) -> bool:
        """A folder may keep its name when its row gets another. Where an id tells the file, that name is left open."""
        anchor, text = self._anchor, pair.path[span.start : span.end]
        is_an_id = anchor.is_key or (anchor.is_distinctive and not anchor.holds_file_names)
        has_an_id = is_an_id or any(each.source == anchor.table.key for each in self._spans[pair])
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
        return varies or (is_a_folder and not span.steps)

    def _between(self, path: str, start: int, end: int) -> Iterator[Part]:
        ending = extension(path)
        if not (ending and end == len(path) and start <= end - len(ending)):
            ending = ""
        for piece in re.finditer(r"/|[^/]+", path[start : end - len(ending)]):
            at, to = start + piece.start(), start + piece.end()
            if piece[0] == "/":
                yield Part("/", "separator")
            elif path[to : to + 1] == "/" and (at == 0 or path[at - 1] == "/"):
                yield self._word_or_wildcard(piece[0])
            else:
                for token in re.finditer(r"([^\W_]+)|[\W_]+", piece[0]):
                    is_punctuation = not token[1] and token[0].isprintable()
                    yield Part(literal(token[0]), "separator") if is_punctuation else self._word_or_wildcard(token[0])
        if ending:
            yield Part(".*", "extension", ending)

    def _word_or_wildcard(self, text: str) -> Part:
        if not is_word(text):
            return Part("*", "wildcard")
        if text in self._identities:
            return Part("*", "wildcard", literal(text))
        rows = min(len(self._support[0, word]) for word in re.findall(r"[^\W\d_]+", text))
        is_shared = (rows > 1 or self._rows == 1) and (len(text) > 3 or rows >= 0.15 * self._rows)
        return Part(literal(text), "word") if is_shared else Part("*", "wildcard")


def _spot(pair: _Pair, start: int, text: str) -> _Spot:
    first, last = sorted((start, pair.anchor.start))
    folders = pair.path.count("/", first, last) + 1
    return (folders if start > pair.anchor.start else -folders), text
