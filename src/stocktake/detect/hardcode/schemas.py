"""Reviews the views, materialized views, functions and procedures of one schema."""

import logging
import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import Token, exp
from sqlglot.errors import SqlglotError

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.detect.hardcode import rules, sql_terms
from stocktake.detect.hardcode.plpgsql import Body, Piece
from stocktake.detect.hardcode.vocabulary import COUNT_PATTERN, Vocabulary
from stocktake.errors import Unreadable

QUERIES = Queries(__file__)
_COUNT = re.compile(rf"\b(?:{COUNT_PATTERN})\b", re.IGNORECASE)
_NON_ZERO = re.compile(r"(?<![\w$])0*[1-9]")

# sqlglot warns of each statement that it does not know, and quotes it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def review_schema(
    reader: Reader, schema: str, vocabulary: Vocabulary, failures: list[Unreadable]
) -> Iterator[dict[str, str]]:
    """The first fault of each object, by its name. What cannot be parsed joins `failures`."""
    with reader.snapshot() as snapshot:
        if not snapshot.value(QUERIES["schema_exists"], schema):
            raise Unreadable(f"there is no schema {schema}")
        objects = snapshot.rows(QUERIES["objects"], schema)
    for name, comment, source, returns in objects:
        waiver = rules.waiver(comment or "")
        faults = [] if waiver or source is None else list(review_sql(source, returns or (), vocabulary))
        if fault := next(filter(None, faults), None):
            yield {name: fault + (rules.WITHOUT_REASON if waiver is False else "")}
        elif faults:
            failures.append(Unreadable(f"cannot parse a statement of {schema}.{name} that mentions catalog data"))
        else:
            yield {}


def review_sql(source: str, returns: Sequence[str], vocabulary: Vocabulary) -> Iterator[str | None]:
    """Each fault, and None for each statement that cannot be parsed and might hold one."""
    if not (vocabulary.appears_in(source) or _COUNT.search(" ".join([source, *returns]))):
        return
    body = Body(source, returns)
    try:
        statements = list(body.statements())
    except SqlglotError:
        yield None
        return
    for statement in statements:
        waivers = {rules.waiver(comment) for token in statement for comment in token.comments}
        if True not in waivers:
            faults = [
                *_codes(statement, vocabulary),
                *(one for piece in body.pieces(statement) for one in _counts(piece)),
            ]
            yield from (fault and fault + (rules.WITHOUT_REASON if False in waivers else "") for fault in faults)


def _codes(statement: list[Token], vocabulary: Vocabulary) -> Iterator[str]:
    for token in statement:
        if token.token_type.name.endswith("STRING"):
            is_array = token.text.startswith("{") and token.text.endswith("}")
            values = [value.strip(' "') for value in token.text[1:-1].split(",")] if is_array else [token.text]
            yield from map(rules.code_fault, filter(vocabulary.is_code, values))


def _counts(piece: Piece) -> Iterator[str | None]:
    names = {name.lower() for name in _COUNT.findall(" ".join([piece.sql, *piece.columns]))}
    could_be_faulty = (names and _NON_ZERO.search(piece.sql)) or (len(names) > 1 and re.search("[-+*/%]", piece.sql))
    if not could_be_faulty:
        return
    try:
        tree = sqlglot.parse_one(piece.sql, read="postgres")
    except (SqlglotError, RecursionError):
        tree = None
    if isinstance(tree, exp.Expression) and not isinstance(tree, exp.Command):
        yield from sql_terms.faults(tree, piece.columns)
    else:
        yield None
