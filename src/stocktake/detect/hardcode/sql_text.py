"""Finds hard-coding in SQL: a view's definition, a function's body, or a string that holds a statement."""

import logging
import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import Token, exp
from sqlglot.errors import SqlglotError

from stocktake.detect.hardcode import rules, sql_terms
from stocktake.detect.hardcode.plpgsql import Body, Piece
from stocktake.detect.hardcode.vocabulary import COUNT_PATTERN, STATEMENT_PATTERN, Vocabulary

_COUNT = re.compile(rf"\b(?:{COUNT_PATTERN})\b", re.IGNORECASE)
_NON_ZERO = re.compile(r"(?<![\w$])0*[1-9]")
_STATEMENT = re.compile(rf"\s*{STATEMENT_PATTERN}")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\)|\d+\$)?[sdIL]\b|\{\w*\}")
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]{2,}|[@#]")
# Comments, JSON fields, named arguments, and an operator with a sign after it.
_MEANINGFUL = re.compile(r".*(?:--|/\*|\*/).*|->>?|=>|[*/<>=]?[-+]+")

# sqlglot warns of each statement that it does not know, and quotes it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def review_string(text: str, vocabulary: Vocabulary) -> Iterator[str]:
    """The faults of a string that is SQL. One that cannot be parsed may be prose or a fragment, and has none."""
    if _STATEMENT.match(text) and vocabulary.appears_in(text) and _parse(sql := _PLACEHOLDER.sub("_", text)):
        yield from filter(None, review_sql(sql, (), vocabulary))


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
                *_strings(statement, vocabulary),
                *(one for piece in body.pieces(statement) for one in _counts(piece)),
            ]
            yield from (fault and fault + (rules.WITHOUT_REASON if False in waivers else "") for fault in faults)


def _strings(statement: list[Token], vocabulary: Vocabulary) -> Iterator[str]:
    for token in statement:
        if token.token_type.name.endswith("STRING"):
            is_array = token.text.startswith("{") and token.text.endswith("}")
            values = [value.strip(' "') for value in token.text[1:-1].split(",")] if is_array else [token.text]
            yield from map(rules.code_fault, filter(vocabulary.is_code, values))
            yield from review_string(token.text, vocabulary)


def _counts(piece: Piece) -> Iterator[str | None]:
    names = {name.lower() for name in _COUNT.findall(" ".join([piece.sql, *piece.columns]))}
    could_be_faulty = (names and _NON_ZERO.search(piece.sql)) or (len(names) > 1 and re.search("[-+*/%]", piece.sql))
    if not could_be_faulty:
        return
    if tree := _parse(piece.sql):
        yield from sql_terms.faults(tree, piece.columns)
    else:
        yield None


def _parse(sql: str) -> exp.Expression | None:
    """Any type may bring operators that sqlglot lacks. No rule needs them, so `~`, prefix or infix, stands in."""
    masked = _OPERATOR.sub(lambda found: found[0] if _MEANINGFUL.fullmatch(found[0]) else " ~ ", sql)
    for attempt in dict.fromkeys((sql, masked)):
        try:
            tree = sqlglot.parse_one(attempt, read="postgres")
        except (SqlglotError, RecursionError):
            continue
        if isinstance(tree, exp.Expression) and not isinstance(tree, exp.Command):
            return tree
    return None
