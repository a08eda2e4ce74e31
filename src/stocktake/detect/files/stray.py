"""The second look at files that no row seemed to refer to. Cleanup asks the same question before it acts.

However many files are asked about, each rule's rows are read once, or twice where several rules share the root.
"""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from stocktake.detect.files.ignored import is_litter
from stocktake.detect.files.owners import Census
from stocktake.detect.files.roots import Root
from stocktake.detect.files.sieve import Addresses, Sieve, as_candidates
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_store import FileFacts
from stocktake.integrations.quarantined import in_quarantine
from stocktake.packing import Buckets, Packed, batches
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rule_query import Sought
from stocktake.references.rules import Expected, Rule, Text
from stocktake.references.wildcards import Patterns


class UnreadableNeighbour(Unreadable):
    """A registry that may refer to files in the root cannot be read, so any file there may be its file."""

    def __init__(self, code: str, cause: Exception) -> None:
        super().__init__(f"{code}, whose rows may refer to files in the same root, cannot be read: {cause}")
        self.code = code
        self.cause = cause


def unclaimed(
    root: Root, candidates: Buckets[Text], census: Census, *, for_removal: bool, with_owned: bool = True
) -> Buckets[Text]:
    """The candidates that no row of any registry refers to, whatever `where` says. The others are counted."""
    near = root.here + root.above + root.below

    def addresses(rule: Rule, sought: Sought | None) -> Addresses:
        try:
            if rule in near:
                yield from (each for each in rule.addresses(sought) if with_owned or each[0] != "owned")
            else:
                for bond, found in rule.addresses_elsewhere.items():
                    yield from ((bond, batch) for batch in batches(found.column("text"), 5000))
        except (Unreadable, ConfigError) as error:
            # That a distant registry cannot be read is its own finding, and must not switch off every other check.
            if rule in root.here + root.above or _may_link_into(root, rule, if_unknown=for_removal):
                raise UnreadableNeighbour(rule.code, error) from error

    # Each rule is read in its own snapshot, and a file may just have moved from one column or table to another.
    for rules in (near, near if len(near) > 1 else [], root.apart):
        if rules and len(candidates):
            candidates = Sieve(root, candidates, census).without(rules, addresses)
    return candidates


def unclaimed_files(root: Root, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that no rule refers to, whether or not they exist. It does not search for mentions."""
    return [path for (path,) in unclaimed(root, as_candidates(paths), Census(()), for_removal=True).drain()]


def referred_files(root: Root, *, only_originals: bool = False) -> Iterator[str]:
    """The files in the root that a rule refers to. Those by `owns` and `derived` are no originals."""
    listed = as_candidates(path for path in _listing(root) if not (only_originals and any(root.stems_of(path))))
    left = unclaimed(root, listed, Census(()), for_removal=True, with_owned=not only_originals)
    others = Fingerprints(path for (path,) in left.drain())
    return (path for (path,) in listed.drain() if path not in others)


def absent_files(root: Root) -> Iterator[Expected]:
    """What the rows of the root's rules expect, and the root does not hold."""
    paths = Packed(Text, zip(_listing(root))).column("text")
    listed, inspect = Fingerprints(paths), root.store.inspector(0)
    for rule in root.rules:
        patterns = Patterns(
            each for row in (rule.expected() if rule.settings.template else ()) for each in row.patterns
        )
        matched = Fingerprints(pattern for pattern, _ in patterns.matching(filterfalse(is_litter, paths)))
        for row in rule.expected():
            is_listed = any(path in listed for path in row.paths) or any(each in matched for each in row.patterns)
            # A listing enters no linked folder.
            if not is_listed and not (root.store.has_links() and any(map(inspect, row.paths))):
                yield row


def _listing(root: Root) -> Iterator[str]:
    return (path for path, _ in root.store.listing(root.is_ignored) if not in_quarantine(path))


def existing(root: Root, candidates: Buckets[Text]) -> Iterator[tuple[str, FileFacts]]:
    inspect = root.store.inspector(len(candidates))
    return ((path, facts) for (path,) in candidates.drain() if (facts := inspect(path)))


def _may_link_into(root: Root, rule: Rule, *, if_unknown: bool) -> bool:
    try:
        return root.store.local_folder() is not None and rule.store.has_links()
    except Unreadable:
        return if_unknown
