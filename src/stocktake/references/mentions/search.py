"""One search of the database, for the candidates of any number of roots."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from stocktake.errors import Refused, Unreachable, Unreadable
from stocktake.integrations.file_store import FileStore, open_root
from stocktake.packing import Packed, batches
from stocktake.references.mentions.columns import TextSource, pieces, text_sources
from stocktake.references.mentions.definitions import definitions
from stocktake.references.mentions.names import Hit, NameFinder
from stocktake.references.mentions.namesakes import Candidates, may_mean_another_file
from stocktake.site import Site

# A candidate takes over a kilobyte while it is searched for, and more of them than this take another pass.
CANDIDATES_OF_A_SCAN = 50_000
CANDIDATES_OF_A_REMOVAL = 250_000  # a whole plan, because each of its passes reads the whole database
_MOST_WAITING_HITS = 20_000
_NAMED_TABLES = 5


class Mention(NamedTuple):
    path: str  # of the file
    table: str  # qualified
    column: str
    # For a value or array element that is the file's whole path: what stands before it. Otherwise `NOT_WHOLE`.
    prefix: str


NOT_WHOLE = "\x1f"


@dataclass
class Findings:
    """What a search found for each root, and what it could not read."""

    mentions: Mapping[FileStore, Packed[Mention]]  # each file's first one, and every one that is a whole value
    over_budget: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)  # the reason for each table
    may_pass: bool = False  # whether another try might read more


def search(
    site: Site,
    sources: Sequence[TextSource],
    candidates: Mapping[FileStore, Iterable[str]],
    budget: int | None,
    *,
    for_removal: bool = False,
) -> Findings:
    findings = Findings({store: Packed(Mention) for store in candidates})
    everything = ((store, path) for store, paths in candidates.items() for path in paths)
    for batch in batches(everything, CANDIDATES_OF_A_REMOVAL if for_removal else CANDIDATES_OF_A_SCAN):
        _Pass(site, batch, findings, for_removal).read(sources, budget)
    return findings


def search_everything(site: Site, store: FileStore, paths: Iterable[str]) -> dict[str, str]:
    """For a removal: the mentioned paths, each with its column. Raises unless every table can be read in full."""
    findings = search(site, text_sources(site), {store: paths}, budget=None, for_removal=True)
    if findings.unreadable:
        raise (Unreadable if findings.may_pass else Refused)(
            f"A file is removed only if no table mentions it, and {describe_unreadable(findings.unreadable)}. "
            "Let the role read it or, if it can never name a file, add it to `mentions.skip`."
        )
    return {mention.path: f"{mention.table}.{mention.column}" for mention in findings.mentions[store]}


def describe_unreadable(reasons: Mapping[str, str]) -> str:
    return f"{some_of([f'{table} ({reason})' for table, reason in sorted(reasons.items())])} cannot be read in full"


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED_TABLES:,} more" if len(names) > _NAMED_TABLES else ""
    return ", ".join(names[:_NAMED_TABLES]) + more


def _roots_apart(site: Site, store: FileStore) -> list[FileStore]:
    """The site's other folders, where a path that names nothing in this root may have its file."""
    written = {each.root_of(rule) for each in site.registries.values() for rule in each.settings.files}
    others = (open_root(root, site.config) for root in sorted(filter(None, written)) if "://" not in root)
    return [other for other in others if other.path_to(store) is None and store.path_to(other) is None]


class _Pass:
    def __init__(
        self, site: Site, batch: Sequence[tuple[FileStore, str]], findings: Findings, for_removal: bool
    ) -> None:
        self._site, self._findings, self._for_removal = site, findings, for_removal
        with_rules = (each for each in site.registries.values() if each.settings.files and each.has_rows)
        self._tables_with_rules = {each.rows.table.qualified for each in with_rules if not each.problem}
        paths: defaultdict[FileStore, list[str]] = defaultdict(list)
        for store, path in batch:
            paths[store].append(path)
        self._roots = {store: Candidates(store, own, _roots_apart(site, store)) for store, own in paths.items()}
        self._finder = NameFinder(name for root in self._roots.values() for name in root.by_name)
        self._unmentioned = {store: set(own) for store, own in paths.items()}
        self._settled: set[str] = set()  # the names of which every candidate is mentioned
        self._waiting: dict[tuple[Hit, str, str], None] = {}  # with table and column, in the order found

    def read(self, sources: Sequence[TextSource], budget: int | None) -> None:
        spent = 0
        for source in sources:
            table = source.head.qualified
            if source.denied:
                self._findings.unreadable[table] = source.denied
            if budget is not None and spent >= budget and source.size:
                self._findings.over_budget.add(table)
                continue
            for length in self._read(source) if source.columns else ():
                spent += length
                if budget is not None and spent > budget:
                    self._findings.over_budget.add(table)
                    break
        self._read_definitions()
        self._settle()

    def _read_definitions(self) -> None:
        hits: list[tuple[Hit, str, str]] = []
        with self._noting_failure("the definitions of views, functions and defaults"):
            for name, part, text in definitions(self._site):
                hits += ((hit, name, part) for hit in self._finder.hits(text))
        for hit, name, part in hits:
            self._take(hit._replace(is_whole_value=False), name, part)

    @contextmanager
    def _noting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            raise
        except Unreadable as error:
            self._findings.unreadable[what] = str(error)
            self._findings.may_pass = True

    def _read(self, source: TextSource) -> Iterator[int]:
        """Search one table. Before each piece, this yields its length, so that the caller can stop there."""
        table, texts = source.head.qualified, pieces(self._site.reader, source)
        while True:
            piece = None
            with self._noting_failure(table):
                piece = next(texts, None)
            if piece is None:
                return
            column, text = piece
            yield len(text)
            for hit in self._finder.hits(text):
                is_whole_value = hit.is_whole_value and column.holds_plain_text
                if is_whole_value or hit.name not in self._settled:
                    self._take(hit._replace(is_whole_value=is_whole_value), table, column.name)

    def _take(self, hit: Hit, table: str, column: str) -> None:
        if not may_mean_another_file(hit):
            self._note(hit, table, column)
            return
        # Asking the file store is slow, so it waits until no transaction is open, unless too many hits pile up.
        self._waiting[hit, table, column] = None
        if len(self._waiting) >= _MOST_WAITING_HITS:
            self._settle()

    def _settle(self) -> None:
        for hit, table, column in self._waiting:
            self._note(hit, table, column)
        self._waiting.clear()

    def _note(self, hit: Hit, table: str, column: str) -> None:
        is_settled = True
        for store, root in self._roots.items():
            if hit.name not in root.by_name:
                continue
            unmentioned = self._unmentioned[store]
            whole = root.named_in_full(hit.path) if hit.is_whole_value else []
            if hit.name in self._settled and not whole:
                continue
            meant = root.meant_by(hit) if may_mean_another_file(hit) else root.by_name[hit.name]
            if self._for_removal and hit.is_whole_value and table not in self._tables_with_rules:
                # No rule says where this table's paths start. A tenant's may start in the tenant's own folder.
                meant = [*meant, *root.ending_in(hit.name, hit.path)]
            self._findings.mentions[store].extend(
                Mention(path, table, column, hit.path.removesuffix(path) if path in whole else NOT_WHOLE)
                for path in dict.fromkeys(meant)
                if path in unmentioned or path in whole
            )
            unmentioned.difference_update(meant)
            is_settled &= unmentioned.isdisjoint(root.by_name[hit.name])
        if is_settled:
            self._settled.add(hit.name)
            self._finder.forget(hit.name)
