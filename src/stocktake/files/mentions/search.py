"""One search of the database, for any number of files and keys."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from stocktake.core.errors import Refused, Unreadable, unless_unreadable
from stocktake.core.packing import Packed, batches
from stocktake.core.paths import base_name
from stocktake.core.text import some_of
from stocktake.files.mentions.columns import UNLOGGED, ColumnText, TextSource, definitions, pieces, text_sources
from stocktake.files.mentions.names import Hit, Layer, NameFinder, searchable
from stocktake.files.mentions.namesakes import Namesakes, NotedHit, ReferredFiles, folders_of
from stocktake.files.mentions.ruled_values import RuledTable, RuledValue, site_rules
from stocktake.files.rules import FileRule
from stocktake.integrations.file_store import FileStore
from stocktake.site.survey import Site

# A candidate takes most of a kilobyte while it is searched for, and more of them than this take another pass.
CANDIDATES_OF_A_SCAN = 50_000
CANDIDATES_OF_A_REMOVAL = 250_000  # a whole plan, because each of its passes reads the whole database
NOT_WHOLE = "\x1f"  # as a `Mention.prefix`: the value holds more than a path
_HITS_AT_ONCE = 20_000
_PIECES_AHEAD = 4


class SoughtName(NamedTuple):
    store: FileStore | None  # None for a row's key
    path: str  # or that key
    row: str = ""  # the row that it belongs to, whose own values do not mention it


class Mention(NamedTuple):
    path: str  # of the file
    table: str  # qualified
    column: str
    # For a value or array element that is the file's whole path: what stands before it. Otherwise `NOT_WHOLE`.
    prefix: str


@dataclass
class SearchResult:
    """What a search found in each root, and what it could not read."""

    # Each candidate's first mention, and every one that is a whole value.
    mentions: defaultdict[FileStore | None, Packed[Mention]] = field(
        default_factory=lambda: defaultdict(lambda: Packed(Mention))
    )
    over_budget: set[str] = field(default_factory=set)
    denied: dict[str, str] = field(default_factory=dict)  # the reason for each table that a grant would open
    failed: dict[str, str] = field(default_factory=dict)  # and for each that another try might read
    unlogged: set[str] = field(default_factory=set)  # on a standby

    @property
    def unreadable(self) -> dict[str, str]:
        return dict.fromkeys(self.unlogged, UNLOGGED) | self.denied | self.failed

    def require_complete(self, rule: str) -> None:
        """`rule` starts the message. A standby's unlogged tables pass, since a plan is applied on the primary."""
        skip = "if it can never name a file, add it to `mentions.skip`"
        if self.denied:
            raise Refused(f"{rule}, and {describe_unreadable(self.denied)}. Let the role read it or, {skip}.")
        if self.failed:
            raise Unreadable(f"{rule}, and {describe_unreadable(self.failed)}. Try again or, {skip}.")


@dataclass(frozen=True)
class DatabaseSearch:
    """A *candidate* is a file, or a row's key, of which the caller wants to know whether anything mentions it."""

    site: Site
    sources: Sequence[TextSource]
    budget: int | None = None  # the characters that each pass may read
    at_once: int = CANDIDATES_OF_A_REMOVAL  # candidates in one pass
    for_removal: bool = False  # then a whole value also mentions each file whose path ends in it
    registry: str | None = None  # whose rows the candidates belong to

    def run(self, candidates: Iterable[SoughtName]) -> SearchResult:
        result = SearchResult()
        for batch in batches(candidates, self.at_once):
            one_pass = _Pass(self, batch, result)
            batch.clear()  # to free its memory
            one_pass.read()
        return result


def search_everything(site: Site, store: FileStore, paths: Iterable[str]) -> dict[str, str]:
    """For a removal: the mentioned paths, each with its column. Raises unless every table can be read in full."""
    result = DatabaseSearch(site, text_sources(site), for_removal=True).run(SoughtName(store, path) for path in paths)
    result.require_complete("A file is removed only if no table mentions it")
    return first_columns(result.mentions[store])


def first_columns(mentions: Iterable[Mention]) -> dict[str, str]:
    """For each file, the first column that mentions it, as `schema.table.column`."""
    columns: dict[str, str] = {}
    for mention in mentions:
        columns.setdefault(mention.path, f"{mention.table}.{mention.column}")
    return columns


def describe_unreadable(reasons: Mapping[str, str]) -> str:
    return f"{some_of([f'{table} ({reason})' for table, reason in sorted(reasons.items())])} cannot be read in full"


class _Pass:
    """Reads the database once. Hits are only noted while a table is read, and judged when its transaction is over."""

    def __init__(self, search: DatabaseSearch, candidates: Iterable[SoughtName], result: SearchResult) -> None:
        self._search, self._site, self._result = search, search.site, result
        self._files: defaultdict[FileStore, dict[str, list[str]]] = defaultdict(dict)  # paths by base name
        # The candidates that nothing has mentioned yet, each with its row. A file of two rows is neither's alone.
        self._unmentioned: defaultdict[FileStore | None, dict[str, str]] = defaultdict(dict)
        for store, path, row in candidates:
            if path not in self._unmentioned[store]:
                self._unmentioned[store][path] = row
                if store:
                    self._files[store].setdefault(base_name(path), []).append(path)
            elif self._unmentioned[store][path] != row:
                self._unmentioned[store][path] = ""
        self._keys = self._unmentioned[None]
        self._finder = NameFinder(chain(self._keys, *self._files.values()))
        rules = site_rules(self._site, self._files)
        rules.sort(key=lambda rule: rule.code != search.registry)  # a table's rows are named as its first rule does
        file_rules = [rule for rule in rules if isinstance(rule, FileRule)]
        self._ruled_tables = RuledTable.of_each_table(file_rules)
        self._own_table = self._site.registries[search.registry].rows.table.qualified if search.registry else None
        self._referred = ReferredFiles(rules, self._files)
        self._folders = list(dict.fromkeys(rule.store for rule in file_rules if "://" not in rule.root))
        self._namesakes: dict[tuple[FileStore, str], Namesakes] = {}
        self._new_mentions: defaultdict[FileStore | None, list[tuple[str, ...]]] = defaultdict(list)  # not yet packed
        self._unmentioned_of_name: dict[str, int] = {}  # counted when the name is first mentioned

    def read(self) -> None:
        budget, spent = self._search.budget, 0
        for source in self._search.sources:
            if source.denied == UNLOGGED:
                self._result.unlogged.add(source.head)
            elif source.denied:
                self._result.denied[source.head] = source.denied
            if budget is not None and spent >= budget and source.size:
                self._result.over_budget.add(source.head)
            elif source.columns:
                spent += self._read_table(source, None if budget is None else budget - spent)
        self._read_definitions()

    def _read_table(self, source: TextSource, budget: int | None) -> int:
        """Returns how much text that took."""
        ruled = self._ruled_tables.get(source.head)
        noted_hits, spent = Packed(NotedHit), 0
        searching: deque[Future[None]] = deque()
        # The automaton lets go of the interpreter, so the next piece arrives while one is searched.
        with self._noting_failure(source.head), ThreadPoolExecutor(1) as searcher:
            for piece in pieces(self._site.reader, source, ruled.row_name(source.table) if ruled else None):
                spent += len(piece.text)
                if budget is not None and spent > budget:
                    self._result.over_budget.add(source.head)
                    break
                layers = searchable(piece.text)
                searching.append(searcher.submit(self._search_piece, piece, layers, source.head, noted_hits))
                if len(searching) > _PIECES_AHEAD:
                    searching.popleft().result()
        for future in searching:
            future.result()
        for batch in batches(noted_hits.drain(), _HITS_AT_ONCE):
            self._judge(batch, source.head)
        return spent

    def _read_definitions(self) -> None:
        found = []
        with self._noting_failure("the definitions of views, functions and defaults"):
            for name, part, text in definitions(self._site):
                hits = self._finder.hits(searchable(text))
                found.append((name, [self._noted_hit(hit, hit.path()[0], part) for hit in hits]))
        for name, noted_hits in found:
            self._judge(noted_hits, name)

    def _noting_failure(self, what: str) -> AbstractContextManager[None]:
        return unless_unreadable(lambda error: self._result.failed.update({what: str(error)}))

    def _search_piece(
        self, piece: ColumnText, layers: Sequence[Layer], table: str, noted_hits: Packed[NotedHit]
    ) -> None:
        column, found = piece.column, []
        for hit in self._finder.hits(layers, is_binary=column.kind == "binary"):
            row = piece.row_at(hit.layer, hit.start) or ""
            if table == self._own_table and self._is_only_of_row(hit.name, row):
                continue
            path, is_whole_value = hit.path()
            is_whole_value &= column.kind == "plain"
            if is_whole_value or self._unmentioned_of_name.get(hit.name) != 0:
                found.append(self._noted_hit(hit, path, column.name, is_whole_value, row))
        noted_hits.extend(dict.fromkeys(found))

    def _is_only_of_row(self, name: str, row: str) -> bool:
        """Whether nothing is left to find under this name but what belongs to the row. Each row names its own file."""
        for store, by_name in self._files.items():
            for path in by_name.get(name, ())[:2]:
                if len(by_name[name]) > 1 or self._unmentioned[store].get(path, row) != row:
                    return False
        return bool(row) and self._keys.get(name, row) == row

    def _noted_hit(self, hit: Hit, path: str, column: str, is_whole_value: bool = False, row: str = "") -> NotedHit:
        folders: list[str] = []
        for store, by_name in self._files.items():
            paths = by_name.get(hit.name)
            if paths and len(paths) == 1 and path.endswith(paths[0]):  # the usual case, which needs no words
                folders += folders_of(paths[0])
            elif paths:
                folders.append(self._namesakes_of(store, hit.name).folders_in(hit))
        return NotedHit(hit.name, path, hit.is_stem, is_whole_value, hit.was_composed, "/".join(folders), column, row)

    def _namesakes_of(self, store: FileStore, name: str) -> Namesakes:
        namesakes = self._namesakes.get((store, name))
        if namesakes is None:
            namesakes = Namesakes(store, self._files[store][name], self._referred)
            if len(self._files[store][name]) > 1:  # for a single file, keeping it would only cost memory
                self._namesakes[store, name] = namesakes
        return namesakes

    def _judge(self, noted_hits: Sequence[NotedHit], table: str) -> None:
        for noted in noted_hits:
            if noted.name in self._keys:
                self._note(None, [noted.name], noted, table)
        in_roots = [(store, each) for each in noted_hits for store in self._files if self._may_matter(store, each)]
        values = {_ruled_value(each) for _, each in in_roots if each.row}
        own_files = self._ruled_tables[table].own_files(values) if values else {}
        for store, noted in in_roots:
            if noted.row and (own := own_files.get(_ruled_value(noted))):
                meant = [path for path in _paths_in(store, own) if base_name(path) == noted.name]
                self._note(store, meant, noted, table)
            elif self._may_matter(store, noted):
                self._note(store, self._meant_by(store, noted, table), noted, table)
        while self._new_mentions:
            noted_in, mentions = self._new_mentions.popitem()
            self._result.mentions[noted_in].extend(mentions)

    def _may_matter(self, store: FileStore, noted: NotedHit) -> bool:
        """A test that spares the file store most questions."""
        paths = self._files[store].get(noted.name)
        if not paths:
            return False
        if len(paths) == 1 and _ends_in(noted.path, paths[0]):
            return noted.is_whole_value or paths[0] in self._unmentioned[store]
        namesakes = self._namesakes_of(store, noted.name)
        if noted.is_whole_value and namesakes.named_in_full(noted.path):
            return True
        return bool(namesakes.by_name(noted))

    def _meant_by(self, store: FileStore, noted: NotedHit, table: str) -> list[str]:
        paths = self._files[store][noted.name]
        if len(paths) == 1 and _ends_in(noted.path, paths[0]) and not self._referred.has_namesakes(noted.name):
            return paths
        namesakes = self._namesakes_of(store, noted.name)
        apart = [other for other in self._folders if other.path_to(store) is None and store.path_to(other) is None]
        meant = namesakes.by_path(noted, apart)
        if meant is None:
            return list(chain.from_iterable(namesakes.by_name(noted)))
        if self._search.for_removal and noted.is_whole_value and table not in self._ruled_tables:
            # No rule says where this table's paths start. A tenant's may start in the tenant's own folder.
            return meant + namesakes.ending_in(noted.path)
        return meant

    def _note(self, store: FileStore | None, meant: Sequence[str], noted: NotedHit, table: str) -> None:
        unmentioned, mentions = self._unmentioned[store], self._new_mentions[store]
        own_row = noted.row if table == self._own_table else ""
        whole = []
        if store and meant and noted.is_whole_value and not self._search.registry:
            whole = self._namesakes_of(store, noted.name).named_in_full(noted.path)
        for path in dict.fromkeys(meant):
            is_new = path in unmentioned and not (own_row and unmentioned[path] == own_row)
            if is_new:
                self._count_as_mentioned(store, path, noted.name)
            if path in whole:
                mentions.append((path, table, noted.column, noted.path.removesuffix(path)))
            elif is_new:
                mentions.append((path, table, noted.column, NOT_WHOLE))

    def _count_as_mentioned(self, store: FileStore | None, path: str, name: str) -> None:
        left = self._unmentioned_of_name.get(name)
        if left is None:
            left = (name in self._keys) + sum(len(by_name.get(name, ())) for by_name in self._files.values())
        self._unmentioned_of_name[name] = left - 1
        if left == 1:
            self._finder.forget(name)
        del self._unmentioned[store][path]
        if store and (namesakes := self._namesakes.get((store, name))):
            namesakes.note_mentioned(path)


def _paths_in(store: FileStore, files: Iterable[tuple[FileStore, str]]) -> Iterator[str]:
    """The paths that some files have in a root, which may lie inside or around their own."""
    for own_store, path in files:
        address = own_store.location + path
        if address.startswith(store.location):
            yield address.removeprefix(store.location)


def _ends_in(written: str, path: str) -> bool:
    return written == path or written.endswith(f"/{path}")


def _ruled_value(noted: NotedHit) -> RuledValue:
    return RuledValue(noted.row, noted.column, noted.path, noted.is_whole_value)
