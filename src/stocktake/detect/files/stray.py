"""The second look at files that no row seemed to refer to. Cleanup asks the same question before it acts.

However many files are asked about, each rule's rows are read once, or twice where several rules share the root.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import Buckets, Packed, Text, batches, join
from stocktake.core.paths import base_name, fold, fold_all, stem_of
from stocktake.detect.files.ignored import own_matches
from stocktake.detect.files.owners import RootCounts
from stocktake.detect.files.pairing import add_by_path
from stocktake.detect.files.roots import Root
from stocktake.files.rule_query import Sought
from stocktake.files.rules import Expected, Rule, WayOfReferring
from stocktake.files.wildcards import Patterns, is_pattern
from stocktake.integrations.file_store import FileFacts
from stocktake.integrations.quarantined import in_quarantine

_MOST_NAMES = 50_000  # with more candidates, PostgreSQL sends all rows in place of picking them
_Addresses = Iterable[tuple[WayOfReferring, list[str]]]
_How = WayOfReferring | Literal["derived"]
_COUNTED_FIRST: tuple[_How, ...] = ("own", "linked", "owned", "derived")


class UnreadableNeighbour(Unreadable):
    """A registry that may refer to files in the root cannot be read, so any file there may be its file."""

    def __init__(self, code: str, cause: Exception) -> None:
        super().__init__(f"{code}, whose rows may refer to files in the same root, cannot be read: {cause}")
        self.code = code
        self.cause = cause


def unclaimed(
    root: Root, candidates: Buckets[Text], counts: RootCounts, *, for_removal: bool, with_owned: bool = True
) -> Buckets[Text]:
    """The candidates that no row of any registry refers to, whatever `where` says. The others are counted."""
    near = root.here + root.above + root.below

    def addresses(rule: Rule, sought: Sought | None) -> _Addresses:
        try:
            if rule in near:
                yield from ((how, batch) for how, batch in rule.addresses(sought) if with_owned or how != "owned")
            else:
                for how, found in rule.addresses_elsewhere.items():
                    yield from ((how, batch) for batch in batches(found.column("text"), 5000))
        except (Unreadable, ConfigError) as error:
            # That a distant registry cannot be read is its own finding, and must not switch off every other check.
            if rule in root.here + root.above or _may_link_into(root, rule, if_unknown=for_removal):
                raise UnreadableNeighbour(rule.code, error) from error

    # Each rule is read in its own snapshot, and a file may just have moved from one column or table to another.
    passes = [near, near, root.apart] if len(near) > 1 else [near, root.apart]
    for rules in passes:
        if rules and len(candidates):
            candidates = _PassOverRules(root, candidates, counts).without(rules, addresses)
    return candidates


def unclaimed_files(root: Root, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that no rule refers to, whether or not they exist. It does not search for mentions."""
    return [path for (path,) in unclaimed(root, as_candidates(paths), RootCounts(()), for_removal=True).drain()]


def referred_files(root: Root, *, only_originals: bool = False) -> Iterator[str]:
    """The files in the root that a rule refers to. Those by `owns` and `derived` are no originals."""
    listed = as_candidates(path for path in _listing(root) if not (only_originals and any(root.stems_of(path))))
    left = unclaimed(root, listed, RootCounts(()), for_removal=True, with_owned=not only_originals)
    others = Fingerprints(path for (path,) in left.drain())
    return (path for (path,) in listed.drain() if path not in others)


def absent_files(root: Root) -> Iterator[Expected]:
    """What the rows of the root's rules expect, and the root does not hold."""
    paths = Packed(Text, zip(_listing(root))).column("text")
    listed, inspect, links = Fingerprints(paths), root.store.inspector(0), root.store.links
    for rule in root.rules:
        patterns = Patterns()
        if rule.settings.template:
            patterns.update(pattern for row in rule.expected() for pattern in row.patterns)
        matched = Fingerprints(pattern for pattern, _ in own_matches(patterns, paths))
        for row in rule.expected():
            if any(path in listed for path in row.paths) or any(pattern in matched for pattern in row.patterns):
                continue
            # A listing enters no linked folder.
            if not (links and links.exist() and any(map(inspect, row.paths))):
                yield row


def as_candidates(paths: Iterable[str]) -> Buckets[Text]:
    candidates = Buckets(Text)
    for batch in batches(zip(paths), 5000):
        add_by_path(candidates, batch)
    return candidates


def existing(root: Root, candidates: Buckets[Text]) -> Iterator[tuple[str, FileFacts]]:
    return root.store.inspector(len(candidates)).existing(path for (path,) in candidates.drain())


def _listing(root: Root) -> Iterator[str]:
    return (path for path, _ in root.store.listing(root.is_ignored) if not in_quarantine(path))


def _may_link_into(root: Root, rule: Rule, *, if_unknown: bool) -> bool:
    try:
        return bool(root.store.links and rule.store.links and rule.store.links.exist())
    except Unreadable:
        return if_unknown


class _Reference(NamedTuple):
    path: str
    source: int  # which rule refers to it, and how


class _MaybeDerived(NamedTuple):
    path: str
    stem: str


class _PassOverRules:
    """Takes out of a root's candidates the files that some rules refer to, in one pass over each rule's rows."""

    def __init__(self, root: Root, candidates: Buckets[Text], counts: RootCounts) -> None:
        self._root, self._candidates, self._counts = root, candidates, counts
        self._folded = Fingerprints(chain.from_iterable(map(fold_all, batches(self._paths(), 5000))))
        self._derived = Packed(_MaybeDerived)
        if root.derived:
            self._derived.extend((path, stem) for path in self._paths() for stem in root.stems_of(path))
        self._stems = Fingerprints(self._derived.column("stem"))
        self._references = Buckets(_Reference)
        self._sources: dict[tuple[str, _How], int] = {}

    def _paths(self) -> Iterator[str]:
        return chain.from_iterable(some.column("text") for (some,) in join(self._candidates, keep=True))

    def without(self, rules: Sequence[Rule], addresses: Callable[[Rule, Sought | None], _Addresses]) -> Buckets[Text]:
        sought = None
        if len(self._candidates) <= _MOST_NAMES:
            sought = Sought({fold(base_name(path)) for path in self._paths()}, set(self._derived.column("stem")))
        for rule in rules:
            self._read(rule, addresses(rule, sought))
        steps = join(self._candidates, self._references, keep=True)
        return as_candidates(chain.from_iterable(self._not_referred_to(*step) for step in steps))

    def _read(self, rule: Rule, addresses: _Addresses) -> None:
        code, location = rule.code, self._root.store.location
        originals = Fingerprints()  # the stems that the rule's files share with the candidates' originals
        unknown_stems = Patterns()  # such as `*-{name}`, where only a listing tells the file's stem
        start = len(location)
        patterns: defaultdict[WayOfReferring, Patterns] = defaultdict(Patterns)
        for how, batch in addresses:
            has_patterns = is_pattern("".join(batch))
            if self._stems and how != "owned":
                stems = list(map(stem_of, batch))
                originals.update(self._stems.select(stems, stems))
                if has_patterns:
                    unknown_stems.update(address for address in batch if is_pattern(base_name(address)))
            if has_patterns:
                patterns[how].update(filter(is_pattern, batch))
                batch = [address for address in batch if not is_pattern(address)]
            paths = [address[start:] for address in batch if address.startswith(location)]
            self._note(code, how, self._folded.select(paths, fold_all(paths)))
        if unknown_stems:
            originals.update(self._stems_that_fit(rule, unknown_stems))
        for how, each in patterns.items():
            matches = each.matching(location + path for path in self._paths())
            self._note(code, how, (address[start:] for _, address in matches))
        if originals:
            self._note(code, "derived", originals.select(self._derived.column("path"), self._derived.column("stem")))

    def _stems_that_fit(self, rule: Rule, patterns: Patterns) -> Iterator[str]:
        location = rule.store.location
        listed = (location + path for path in rule.live_paths(patterns, location) if stem_of(path) in self._stems)
        return (stem_of(address) for _, address in patterns.matching(listed))

    def _note(self, code: str, how: _How, paths: Iterable[str]) -> None:
        source = self._sources.setdefault((code, how), len(self._sources))
        for batch in batches(paths, 5000):
            add_by_path(self._references, [(path, source) for path in batch])

    def _not_referred_to(self, paths: Packed[Text], references: Packed[_Reference]) -> set[str]:
        counts, candidates = self._counts, set(paths.column("text"))
        remaining = set(candidates)
        referred: defaultdict[int, set[str]] = defaultdict(set)
        for path, source in zip(*references.columns("path", "source"), strict=True):
            referred[source].add(path)
        for code, how in sorted(self._sources, key=lambda source: _COUNTED_FIRST.index(source[1])):
            named = referred[self._sources[code, how]]
            taken = (named & candidates) | self._twins(named - candidates, remaining)
            is_extra, first_taken = how not in ("own", "linked"), taken & remaining
            counts.note_referred(code, taken, is_extra=is_extra)
            if is_extra:
                counts.derived += len(first_taken)
            else:
                counts.files[code] += len(first_taken)
            (counts.watched if how == "linked" else counts.unwatched)[code] += len(first_taken)
            if self._root.derived:
                counts.left_alone.extend_fields(first_taken)
            remaining -= taken
        return remaining

    def _twins(self, named: set[str], candidates: set[str]) -> set[str]:
        """A file in another case or Unicode form is the row's if the exact name is absent, or is the same file."""
        if not named:
            return set()
        inspect, spellings = self._root.store.inspector(0), defaultdict(list)
        for path in named:
            spellings[fold(path)].append(path)
        twins = set()
        for twin in candidates:
            for path in spellings.get(fold(twin), ()):
                if inspect(path) in (None, inspect(twin)):
                    twins.add(twin)
        return twins
