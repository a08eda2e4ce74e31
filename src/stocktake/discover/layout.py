"""Works out how a column's values turn into the paths of files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import unquote

from psycopg.sql import SQL, Composable, Literal

from stocktake.db.queries import Queries
from stocktake.discover.place import Place, base_name

QUERIES = Queries(__file__)
# These read the same to Python and to PostgreSQL. Mentions overlap, so each pattern gets a pass of its own.
MENTIONS = [
    r"""["'(]([^"'()<>?#\\]+[.]\w{2,5})(?=["')?#\\]|\s+")""",  # in quotes or brackets, with spaces
    r""""([^"<>?#\\]+[.]\w{2,5})(?=["?#\\])""",  # in double quotes, with brackets and apostrophes too
    r"""(?:^|[\s"'()<>\[\],;=|\\])([^\s"'()<>\[\],;=|\\?#]+[.]\w{2,5})(?!\w)""",  # a bare word
]
_REMOTE = r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//|data:"
_SPECIAL = r"[.*+?^$()\[\]{}|\\]"

_ANCHORED = re.compile(f"/|{_REMOTE}")
_PROSE = re.compile(r"""["<]|\]\(|\s(\w+:)?/""")
_KEY = "\0"  # in a folder, stands for the row's key
_PROBES = 10
_DEEPEST = 12


class Sample(NamedTuple):
    value: str
    key: str | None = None
    sizes: Sequence[str | None] = ()
    extension: str | None = None  # from a column of its own


@dataclass(frozen=True)
class Layout:
    prefixes: tuple[str, ...] = ()  # taken off the value
    folder: str = ""  # put before it
    url_encoded: bool = False
    skips_remote: bool = False  # some values are other sites' URLs
    only_prefixed: bool = False  # the values without a prefix name files in some other place
    placeholders: tuple[str, ...] = ()  # values that stand for "no file"

    def path(self, sample: Sample, place: Place) -> str | None:
        """The path that a sampled value names; None if it names nothing here."""
        value = sample.value
        if prefix := next((prefix for prefix in self.prefixes if value.startswith(prefix)), ""):
            value = value.removeprefix(prefix)
        if self.url_encoded:
            value = unquote(value.partition("?")[0])
        if not value or "\0" in value:
            return None
        return place.store.path_of(self.folder.replace(_KEY, sample.key or "") + value)

    def hits(self, samples: Sequence[Sample], place: Place) -> dict[str, Sample]:
        """The samples whose file is there, by path."""
        return {path: sample for sample in samples if (path := self.path(sample, place)) and place.holds(path)}

    def is_remote(self, sample: Sample) -> bool:
        return bool(re.match(_REMOTE, sample.value)) and not sample.value.startswith(self.prefixes)

    def passes_over(self, sample: Sample) -> bool:
        if sample.value in self.placeholders:
            return True
        if self.only_prefixed:
            return not sample.value.startswith(self.prefixes)
        return self.skips_remote and self.is_remote(sample)

    @property
    def needs_sql(self) -> bool:
        passes_over = self.skips_remote or self.only_prefixed or bool(self.placeholders)
        return len(self.prefixes) > 1 or bool(self.folder) or self.url_encoded or passes_over

    @property
    def odd_pattern(self) -> str:
        """Matches the values that are spelled in a way that this layout may not expect."""
        start = f"(?!{any_of(self.prefixes)})" if self.prefixes else f"({_ANCHORED.pattern})"
        return f"^{start}" if self.url_encoded else f"^{start}|[%?]"

    def sql(self, value: Composable, key: Composable) -> Composable:
        """`path` in SQL, for a layout that `strip_prefix` cannot express."""
        for placeholder in self.placeholders:
            value = SQL("nullif({}, {})").format(value, placeholder)
        if self.only_prefixed:
            value = QUERIES["after_prefix"].format(value=value, pattern=f"^(?:{any_of(self.prefixes)})(.*)")
        elif self.prefixes:
            value = QUERIES["without_prefix"].format(value=value, pattern=f"^({any_of(self.prefixes)})")
        if self.skips_remote:
            value = QUERIES["without_prefix"].format(value=value, pattern=f"^({_REMOTE}).*")
        if self.url_encoded:
            value = QUERIES["url_decoded"].format(value=value)
        if not self.folder:
            return value
        parts = [key if part == _KEY else Literal(part) for part in re.split(f"({_KEY})", self.folder) if part]
        return SQL(" || ").join([*parts, SQL("nullif({}, '')").format(value)])


def any_of(texts: Iterable[str]) -> str:
    """A PostgreSQL pattern for these texts, as they are spelled."""
    return "|".join(re.sub(_SPECIAL, r"\\\g<0>", text) for text in texts)


def best_layout(samples: Sequence[Sample], place: Place, label: str) -> Layout | None:
    """The layout that finds the most files; among equals, the simplest, or the folder named like the column."""
    samples = [sample for sample in samples if "\n" not in sample.value]
    votes = Counter(layout for index, each in enumerate(samples) for layout in _layouts(each, place, index < _PROBES))
    if not votes:
        return None
    words = [word.removesuffix("s") for word in re.findall("[a-z]{3,}", label.lower())]

    def rank(layout: Layout) -> tuple[int, ...]:
        likeness = sum(word in layout.folder.lower() for word in words)
        return -votes[layout], layout.needs_sql, len("".join(layout.prefixes)), -likeness

    ranked = sorted(votes, key=rank)
    best = ranked[0]
    for other in ranked[1:10]:
        # A site that has moved holds its old address in old rows, but one relative prefix is no alias of another.
        if other.folder == best.folder and (other.url_encoded or all(map(_ANCHORED.match, other.prefixes))):
            prefixes = tuple(sorted({*best.prefixes, *other.prefixes}, key=lambda prefix: (-len(prefix), prefix)))
            wider = replace(best, prefixes=prefixes, url_encoded=best.url_encoded or other.url_encoded)
            if _improves(wider, best, other, samples, place):
                best = wider
    remote = (sample for sample in samples if best.is_remote(sample) and not best.path(sample, place))
    others = [each for each in samples if not each.value.startswith(best.prefixes) and not best.is_remote(each)]
    # One odd value is a fault to report. Several, none of them here, belong to a folder that was not given.
    lie_elsewhere = sum("/" in each.value for each in others) > 1 and not best.hits(others, place)
    return replace(best, skips_remote=any(remote), only_prefixed=bool(best.prefixes) and lie_elsewhere)


def _improves(wider: Layout, best: Layout, other: Layout, samples: Sequence[Sample], place: Place) -> bool:
    theirs = [sample for sample in samples if sample.value.startswith(other.prefixes or "")]
    mostly_right = 2 * len(wider.hits(theirs, place)) > len(theirs)
    found = [sum(bool(layout.hits([sample], place)) for sample in samples) for layout in (wider, best)]
    return mostly_right and found[0] > found[1]


def _layouts(sample: Sample, place: Place, may_probe: bool) -> set[Layout]:
    """Each layout under which this one value names a file. Only a few values may cost a look at the store."""
    exists = place.holds if may_probe and re.search(r"[./]|^\w{16,}$", sample.value) else place.lists
    found = set()
    for prefix, rest in _splits(sample.value):
        plain = Layout((prefix,) if prefix else ())
        for layout in (plain, replace(plain, url_encoded=True)) if re.search("[%?]", rest) else (plain,):
            if (path := layout.path(sample, place)) and exists(path):
                found.add(layout)
                break
    return found or {Layout(folder=folder) for folder in _folders(sample, place)}


def _splits(value: str) -> Iterator[tuple[str, str]]:
    yield "", value
    for slash in list(re.finditer("/", value))[:_DEEPEST]:
        prefix, rest = value[: slash.end()], value[slash.end() :]
        # A URL with credentials must not be copied into the configuration.
        if "@" not in prefix and not rest.startswith("/") and not _PROSE.search(prefix):
            yield prefix, rest


def _folders(sample: Sample, place: Place) -> Iterator[str]:
    """Where the value is only the end of a path. The folder may be named after the row, as CarrierWave's are."""
    for path in place.by_base_name.get(base_name(sample.value), ())[:50]:
        folder = path.removesuffix(sample.value)
        if folder.endswith("/") and not re.search("[\ud800-\udfff]", folder):
            yield "/".join(_KEY if part == sample.key else part for part in folder.split("/"))
