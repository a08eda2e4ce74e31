"""Finds issues and their units by words, with the same answer under any database locale.

`Search` holds the words that a person typed, and tests a text for them in Python or in SQL. PostgreSQL's own `lower`
and `ILIKE` depend on the locale, so only ASCII letters are folded, and every other letter is looked for in each of its
spellings: `é` becomes a regular expression for `é`, `É`, and `e` with a combining accent.

`MatchingUnits` searches one issue's units. `search_issues` searches the issue table, in which an adopted site also has
other programs' rows.
"""

import copy
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from psycopg.sql import SQL, Composable, Identifier, Placeholder
from pydantic_core import from_json

from stocktake.core.conditions import CONDITIONS
from stocktake.core.errors import NotFound, Refused
from stocktake.core.units import Unit
from stocktake.core.wording import ISSUE_TYPES
from stocktake.db.queries import Queries
from stocktake.store.issues.lookup import Issue, StoredFinding, find_issue, own_issues
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MOST_WORDS = 12  # each is a condition of its own, so the rest of a longer search counts as one
# Keeps `cafe` from matching a decomposed `café`. Accents, Hangul's vowels and finals, and kana's marks belong to the
# letter before them.
_LETTER_ENDS = "(?:$|[^\u0300-\u036f\u1161-\u11ff\u3099\u309a])"
_PHRASE_OR_WORD = re.compile(r"""["“”]([^"“”]+)["“”]|([^\s,]+)""")

# The placeholders of these tests are the fields of `_Patterns`. A plain AND would let the planner put the slow first.
_IN_ORDER = SQL("CASE WHEN {quick} THEN {slow} ELSE false END")
# Every match passes this. Most texts are ASCII, which is quicker to see than that they lack each form of a letter.
_HAS_ACCENT = SQL("""
    ({accent}::text[] IS NULL
     OR (octet_length({text}) <> char_length({text}) AND {text} COLLATE "C" LIKE ANY ({accent})))
""")
# The regular expression decides. It is slow, so a cheap test that every match passes comes first, and that settles
# the matter where both the word and the text are ASCII, or where the text has the word just as it was typed.
_HAS_WORD = SQL("""
    (({ascii}::text IS NULL OR strpos(lower({text} COLLATE "C"), {ascii}) > 0)
     AND (({is_ascii} AND octet_length({text}) = char_length({text}))
          OR strpos({text} COLLATE "C", {as_typed}) > 0 OR lower({text} COLLATE "C") ~ {exact}))
""")
_SORTED_LENGTH = 400  # the store's SQL function unit_order() sorts by so many characters
_FEW = 10_000  # so many matches are sorted; to find the first of more, it is quicker to walk the index
MOST_UNITS_SEARCHED = 100_000  # a longer list is searched only on its own, since each search would have to read it
# What pages say of an issue besides its own text, and so what people search for.
_WORDINGS: dict[str, object] = {
    "conditions": list(CONDITIONS),
    "titles": [
        "\n".join([kind.title, *kind.amount, kind.issue_type, f"({ISSUE_TYPES[kind.issue_type]})"])
        for kind in CONDITIONS.values()
    ],
}

# An unknown or absent status counts as open, so that the default view hides nothing.
_WANTED = SQL("""
    (%(status)s = 'all' OR %(status)s = CASE lower(status::text COLLATE "C")
        WHEN 'resolved' THEN 'resolved' WHEN 'closed' THEN 'resolved' WHEN 'archived' THEN 'archived' ELSE 'open' END)
    AND (%(severity)s = 'all' OR lower(severity::text COLLATE "C") = %(severity)s)
    AND (%(type)s = '' OR coalesce(issue_type::text, '(none)') = %(type)s)
    AND (%(issue_type)s = '' OR coalesce(issue_type::text, '(none)') = %(issue_type)s)
""")
_OWN_MATCHES = SQL("""
    ({own}) issue
    LEFT JOIN (SELECT code, name FROM {schema}.registries) registry ON registry.code = issue.registry_code
    LEFT JOIN unnest(%(conditions)s::text[], %(titles)s::text[]) AS kind (condition, title) USING (condition)
    WHERE %(source)s IN ('', 'stocktake', {source}) AND %(condition)s IN ('', condition) AND {wanted}
      AND %(scope)s IN ('', entity_code, registry_code) AND ({found} OR finding_id = ANY (%(by_a_unit)s::bigint[]))
""")
_ALL_ROWS = SQL("{issues}")
_NEWEST_ROWS = SQL("(SELECT * FROM {issues} ORDER BY id DESC LIMIT 3000)")
_OTHER_MATCHES = SQL("""
    {rows} i
    WHERE (%(source)s IN ('', 'others') OR coalesce(source::text, '(none)') = %(source)s)
      AND (%(scope)s = '' OR entity_code::text = %(scope)s) AND {wanted}
      AND ({found} OR issue_type::text = ANY (%(named_types)s::text[]))
      AND (source::text = {source} AND coalesce_key::text IN (SELECT issue_key FROM {schema}.findings)) IS NOT TRUE
""")
# The driver cannot read a time such as 'infinity'.
_OTHER_COLUMNS = SQL("""
    id, left(title::text, 2000) AS title, source::text, coalesce_key::text, issue_type::text,
    lower(severity::text) AS severity, lower(status::text) AS status, entity_type::text, entity_code::text,
    occurrence_count::bigint, reopen_count::bigint,
    CASE WHEN first_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN first_seen_at::timestamptz END
        AS first_seen_at,
    CASE WHEN last_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN last_seen_at::timestamptz END
        AS last_seen_at
""")


class Search:
    """Words that must all be found, in any order, case and Unicode form. Each may be a part of a longer word.

    A comma divides words as a space does, because the name of a row with several key columns has commas of its own.
    What stands in quotes counts as one word.
    """

    def __init__(self, typed: str) -> None:
        # Tests run in this order, and a long or accented word is likely to be the rarest.
        self._words = tuple(sorted(set(_words(typed)), key=_rarity, reverse=True))
        self._expressions = {word: re.compile(_expression(word)) for word in self._words}

    def __bool__(self) -> bool:
        return bool(self._words)

    def lacking_in(self, text: str) -> tuple[str, ...]:
        """The words that this text does not have."""
        folded = _fold(text)
        return tuple(word for word in self._words if not self._expressions[word].search(folded))

    def only(self, words: tuple[str, ...]) -> "Search":
        narrower = copy.copy(self)
        narrower._words = words
        return narrower

    def matches(self, *texts: str) -> bool:
        """Whether each word is in one of these texts."""
        return not (self and self.lacking_in("\n".join(texts)))

    def condition(self, *texts: Composable) -> Composable:
        """The same test in SQL, for expressions of the type text. The query needs `parameters`."""
        words = self._for_each_word(_HAS_WORD, texts)
        if all(map(str.isascii, self._words)):
            return words
        return _IN_ORDER.format(quick=self._for_each_word(_HAS_ACCENT, texts), slow=words)

    def _for_each_word(self, test: SQL, texts: Sequence[Composable]) -> Composable:
        tests = []
        for number in range(len(self._words)):
            tests.append(_any_of([_test(test, number, text) for text in texts]))
        return _all_of(tests)

    @property
    def parameters(self) -> dict[str, object]:
        parameters = {}
        for number, word in enumerate(self._words):
            for name, pattern in _Patterns.of(word)._asdict().items():
                parameters[f"{name}_{number}"] = pattern
        return parameters


class _Patterns(NamedTuple):
    """What SQL is given to look for one word. `exact` decides, and the others only save time."""

    exact: str  # a regular expression
    is_ascii: bool
    as_typed: str  # with a space after it, so that no accent can follow
    ascii: str | None  # its longest run of ASCII characters, if it has any
    accent: list[str] | None  # LIKE patterns for one letter beyond ASCII, of which every match fits one

    @classmethod
    def of(cls, word: str) -> "_Patterns":
        ascii_runs = re.findall(r"[\0-\x7f]+", _fold(word))
        longest_run = max(ascii_runs, key=len, default=None)
        return cls(_expression(word), word.isascii(), f"{word} ", longest_run, _accent_patterns(word))


def _words(typed: str) -> list[str]:
    typed = unicodedata.normalize("NFC", typed.strip())
    words: list[str] = []
    for found in _PHRASE_OR_WORD.finditer(typed):
        if len(words) == _MOST_WORDS - 1:
            return [*words, typed[found.start() :].strip('",')]
        words.append(found[1] or found[2])
    if typed and not words:  # nothing but commas
        return [typed]
    return words


def _test(test: SQL, word_number: int, text: Composable) -> Composable:
    places = {name: Placeholder(f"{name}_{word_number}") for name in _Patterns._fields}
    return test.format(text=text, **places)


def _rarity(word: str) -> tuple[int, str]:
    return len(unicodedata.normalize("NFD", word).encode()), word


def _all_of(tests: Sequence[Composable]) -> Composable:
    return SQL("({})").format(SQL(" AND ").join(tests or [SQL("true")]))


def _any_of(tests: Sequence[Composable]) -> Composable:
    return SQL("({})").format(SQL(" OR ").join(tests))


def _fold(text: str) -> str:
    """What `lower(text COLLATE "C")` gives."""
    return text.translate(_ASCII_LOWER)


def _spellings(letter: str) -> list[str]:
    """A letter in each case, composed and as macOS decomposes file names."""
    upper = letter.upper()
    ending_a_word = f"A{upper}".lower()[1:]  # Greek sigma has a third form
    cases = (letter, letter.lower(), letter.title(), upper, upper.lower(), ending_a_word)
    return sorted({_fold(unicodedata.normalize(form, case)) for case in cases for form in ("NFC", "NFD")})


def _expression(wanted: str) -> str:
    """For folded text, in the syntax that Python and PostgreSQL share."""
    expression = ""
    for letter in wanted:
        spellings = list(map(re.escape, _spellings(letter)))
        if len(spellings) == 1:
            expression += spellings[0]
        else:
            expression += f"(?:{'|'.join(spellings)})"
    return expression + _LETTER_ENDS


def _accent_patterns(wanted: str) -> list[str] | None:
    """For the letter with the most accents, which is likely to be the rarest: what is not ASCII in each spelling."""
    for letter in sorted(wanted, key=lambda each: (len(unicodedata.normalize("NFD", each)), each), reverse=True):
        forms = {re.sub(r"[\0-\x7f]", "", spelling) for spelling in _spellings(letter)}
        if all(forms):
            return [f"%{form}%" for form in sorted(forms)]
    return None


@dataclass(frozen=True)
class UnitPage:
    units: list[Unit]
    next: str | None  # what to pass as `after` for the following page


class MatchingUnits:
    """The units of an issue that a search finds. An empty search finds all of them."""

    def __init__(self, transaction: Transaction, issue: StoredFinding, search: Search) -> None:
        self._transaction = transaction
        self._values = search.parameters | {"finding": issue.finding_id}
        self._rows = transaction.compose(QUERIES["matches"], matches=in_a_unit(search))
        self.total = issue.units_kept
        if search:
            # A few matches are fetched by their places in the table, so that the units are searched only once.
            values = self._values | {"limit": _FEW + 1}
            places = transaction.column(QUERIES["places"], values, matches=in_a_unit(search))
            if len(places) > _FEW:
                self.total = transaction.value(QUERIES["count_units"], self._values, rows=self._rows)
            else:
                self.total, self._rows = len(places), transaction.compose(QUERIES["at_places"])
                self._values = {"places": places}

    def window(self, limit: int, offset: int = 0) -> list[Unit]:
        return self._read("window", limit=limit, offset=offset)

    def page_after(self, after: str | None, limit: int) -> UnitPage:
        """Unlike a window, a late page costs no more than the first."""
        units = self._read("after", after=after, limit=limit)
        if len(units) < limit:
            return UnitPage(units, None)
        last = units[-1].name[:_SORTED_LENGTH]
        has_more = self._read("after", after=last, limit=1)
        return UnitPage(units, last if has_more else None)

    def _read(self, query: str, **values: object) -> list[Unit]:
        return self._transaction.records(Unit, QUERIES[query], self._values | values, rows=self._rows)


def in_a_unit(search: Search) -> Composable:
    return search.condition(Identifier("unit"), Identifier("detail"))


@dataclass(frozen=True)
class Criteria:
    """The filters of the list of issues. An empty one lets everything through."""

    q: str = ""  # the words to search for
    status: str = "all"
    severity: str = "all"
    type: str = ""
    issue_type: str = ""  # the API takes this name for `type` too
    condition: str = ""
    source: str = ""
    scope: str = ""


@dataclass(frozen=True)
class OtherIssue:
    """A row that another program filed. It may hold anything, or nothing."""

    id: int | str | UUID
    title: str | None
    source: str | None
    coalesce_key: str | None
    issue_type: str | None
    severity: str | None
    status: str | None
    entity_type: str | None
    entity_code: str | None
    occurrence_count: int | None
    reopen_count: int | None
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    evidence: Any = None


@dataclass(frozen=True)
class Found:
    """One page of a search."""

    own: list[Issue]
    others: list[OtherIssue]
    total: int
    by_a_unit: frozenset[int]  # the findings in which a unit matches


@dataclass(frozen=True)
class Choices:
    """The values that are there to filter by."""

    sources: list[str]
    types: list[str]


def search_issues(transaction: Transaction, wanted: Criteria, limit: int | None, offset: int = 0) -> Found:
    """Stocktake's issues come first, most urgent first. The others follow by descending id."""
    search = Search(wanted.q)
    values = asdict(wanted) | search.parameters
    by_a_unit = _findings_with_a_unit(transaction, search) if search else []
    own, own_total = _own_page(transaction, search, values | {"by_a_unit": by_a_unit}, limit, offset)
    if wanted.source == "stocktake" or wanted.condition or limit is None:
        return Found(own, [], own_total, frozenset(by_a_unit))
    others, other_total = _other_page(transaction, search, values, limit - len(own), max(offset - own_total, 0))
    return Found(own, others, own_total + other_total, frozenset(by_a_unit))


def _findings_with_a_unit(transaction: Transaction, search: Search) -> list[int]:
    """Those in which one unit has the words that the issue's own text lacks: `photo-7`, of `docs photo-7`."""
    searched: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    values = _WORDINGS | {"most": MOST_UNITS_SEARCHED}
    for row in transaction.rows(QUERIES["short_lists"], values):
        searched[search.lacking_in(row["text"])].append(row["id"])
    found = []
    for words, findings in searched.items():
        rest = search.only(words) or search  # an issue that has every word may still have units to show for them
        values = rest.parameters | {"findings": findings}
        found += transaction.column(QUERIES["with_a_unit"], values, matches=in_a_unit(rest))
    return found


def _own_page(
    transaction: Transaction, search: Search, values: dict[str, Any], limit: int | None, offset: int
) -> tuple[list[Issue], int]:
    matches = transaction.compose(
        _OWN_MATCHES,
        own=own_issues(transaction),
        wanted=transaction.compose(_WANTED),
        found=search.condition(*map(Identifier, ("summary", "coalesce_key", "title", "name"))),
    )
    values = values | _WORDINGS | {"limit": limit, "offset": offset}
    # Just after a large first scan there are no statistics, and the planner expects a single open issue. Reading all
    # findings again for each one then looks cheapest, and takes minutes.
    transaction.execute(QUERIES["avoid_loops"])
    rows = transaction.records(Issue, QUERIES["own_page"], values, matches=matches)
    total = transaction.value(QUERIES["count"], values, matches=matches)
    transaction.execute(QUERIES["allow_loops"])
    return rows, total


def _other_page(
    transaction: Transaction, search: Search, values: dict[str, Any], limit: int, offset: int
) -> tuple[list[OtherIssue], int]:
    """Reads the whole table once: to count if the newest rows fill the page, and otherwise to find and count."""
    parts = {
        "wanted": transaction.compose(_WANTED),
        "found": search.condition(SQL("title::text"), SQL("coalesce_key::text"), SQL("issue_type::text")),
    }
    named_types = [name for name, label in ISSUE_TYPES.items() if search.matches(name, f"({label})")]
    among_newest = transaction.compose(_OTHER_MATCHES, rows=transaction.compose(_NEWEST_ROWS), **parts)
    among_all = transaction.compose(_OTHER_MATCHES, rows=transaction.compose(_ALL_ROWS), **parts)
    values = values | {"limit": limit, "offset": offset, "named_types": named_types}
    columns = transaction.compose(_OTHER_COLUMNS)
    rows, total = transaction.rows(QUERIES["other_page"], values, matches=among_newest, columns=columns), None
    if len(rows) < limit:
        rows = transaction.rows(QUERIES["other_page"], values, matches=among_all, columns=columns)
        if rows or not offset:
            total = rows[0]["total"] if rows else 0
    if total is None:
        total = transaction.value(QUERIES["count"], values, matches=among_all)
    return [OtherIssue(**{name: value for name, value in row.items() if name != "total"}) for row in rows], total


def find_any_issue(transaction: Transaction, name: str) -> Issue | OtherIssue:
    """By id or coalesce_key. Other sources may repeat a key, and then the highest id wins."""
    with suppress(NotFound):
        return find_issue(transaction, name)
    columns = transaction.compose(_OTHER_COLUMNS)
    row = None
    if (as_id := _as_id(transaction, name)) is not None:
        row = transaction.record(OtherIssue, QUERIES["other_by_id"], {"value": as_id}, columns=columns)
    if row is None:
        row = transaction.record(OtherIssue, QUERIES["other_by_key"], {"value": name}, columns=columns)
    if row is None:
        raise NotFound(f"There is no issue '{name}'.")
    if row.evidence:
        with suppress(ValueError):  # what is not JSON, or is cut short, stays text
            return replace(row, evidence=from_json(row.evidence, allow_inf_nan=False))
    return row


def find_own_issue(transaction: Transaction, name: str) -> Issue:
    if not isinstance(issue := find_any_issue(transaction, name), Issue):
        raise Refused(f"Issue '{name}' belongs to another source, so it is read-only here, and has no units or plans.")
    return issue


def _as_id(transaction: Transaction, name: str) -> object:
    """A value of the id column's own type, so that its index is used; None if `name` cannot be one."""
    column = transaction.layout.issues.table.columns["id"]
    if column.category == "N":
        return int(name) if re.fullmatch(r"-?[0-9]{1,19}", name) else None
    try:
        return UUID(name) if column.base_type == "uuid" else name
    except ValueError:
        return None


def choices(transaction: Transaction) -> Choices:
    """Reads the whole issue table."""
    [present] = transaction.records(Choices, QUERIES["choices"])
    return replace(present, types=sorted({*present.types, *(kind.issue_type for kind in CONDITIONS.values())}))


def conditions_found(transaction: Transaction) -> list[str]:
    """Those that have ever held on this site."""
    return transaction.column(QUERIES["conditions_found"])
