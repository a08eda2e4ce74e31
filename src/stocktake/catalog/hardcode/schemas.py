"""Finds hard-coding in SQL: a schema's views and functions, or a string that holds a statement."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import Token, exp
from sqlglot.errors import SqlglotError

from stocktake.catalog.hardcode import rules
from stocktake.catalog.hardcode.plpgsql import Body, PlainSql
from stocktake.catalog.hardcode.rules import Arithmetic, Either, Stored, Term, Waiver
from stocktake.catalog.hardcode.vocabulary import COUNT_PATTERN, STATEMENT_PATTERN, Vocabulary, stored_count
from stocktake.core.errors import Unreadable
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader

QUERIES = Queries(__file__)

_COUNT = re.compile(rf"\b(?:{COUNT_PATTERN})\b", re.IGNORECASE)
_NON_ZERO = re.compile(r"(?<![\w$])0*[1-9]")
_STATEMENT = re.compile(rf"\s*{STATEMENT_PATTERN}")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\)|\d+\$)?[sdIL]\b|\{\w*\}")
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]{2,}|[@#]")
# Comments, JSON fields, named arguments, and an operator with a sign after it.
_MEANINGFUL = re.compile(r".*(?:--|/\*|\*/).*|->>?|=>|[*/<>=]?[-+]+")

# sqlglot warns of each statement that it does not know, and quotes it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_KEEPING = (exp.Sum, exp.Max, exp.Min, exp.Greatest, exp.Least, exp.Abs, exp.Round, exp.Floor, exp.Ceil)
_JSON_BUILDERS = ("json_build_object", "jsonb_build_object")
_DEEPEST = 40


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
        faults = []
        if source is not None and waiver is not Waiver.WITH_REASON:
            faults = list(review_sql(source, returns or (), vocabulary))
        if fault := next(filter(None, faults), None):
            yield {name: fault + waiver.remark}
        elif faults:
            failures.append(Unreadable(f"cannot parse a statement of {schema}.{name} that mentions catalog data"))
        else:
            yield {}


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
        waivers = [rules.waiver(comment) for token in statement for comment in token.comments]
        waiver = max(waivers, default=Waiver.ABSENT)
        if waiver is Waiver.WITH_REASON:
            continue
        faults: list[str | None] = list(_strings(statement, vocabulary))
        for piece in body.pieces(statement):
            faults += _counts(piece)
        for fault in faults:
            yield fault and fault + waiver.remark


def _strings(statement: list[Token], vocabulary: Vocabulary) -> Iterator[str]:
    for token in statement:
        if token.token_type.name.endswith("STRING"):
            is_array = token.text.startswith("{") and token.text.endswith("}")
            values = [value.strip(' "') for value in token.text[1:-1].split(",")] if is_array else [token.text]
            yield from map(rules.code_fault, filter(vocabulary.is_code, values))
            yield from review_string(token.text, vocabulary)


def _counts(piece: PlainSql) -> Iterator[str | None]:
    names = {name.lower() for name in _COUNT.findall(" ".join([piece.sql, *piece.columns]))}
    could_be_faulty = (names and _NON_ZERO.search(piece.sql)) or (len(names) > 1 and re.search("[-+*/%]", piece.sql))
    if not could_be_faulty:
        return
    if tree := _parse(piece.sql):
        yield from _faults_of_tree(tree, piece.columns)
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


def _faults_of_tree(tree: exp.Expression, columns: Sequence[str]) -> Iterator[str]:
    """`columns` names what the statement returns, where something outside it does."""
    given = [*_by_position(columns, tree), *(pair for node in tree.walk() for pair in _given(node))]
    yield from filter(None, (rules.given_fault(_stored(name), _term(value)) for name, value in given))
    for node in tree.find_all(exp.Binary, exp.Coalesce):
        if fault := rules.expression_fault(_term(node)):
            yield fault


def _given(node: object) -> Iterator[tuple[str, exp.Expression]]:
    """The names to which a node gives values. In a WHERE, `=` only compares."""
    if isinstance(node, exp.Alias):
        yield node.alias, node.this
    elif isinstance(node, exp.Kwarg | exp.PropertyEQ):
        yield node.this.name, node.expression
    elif isinstance(node, exp.Update | exp.OnConflict):
        yield from _set(node.expressions)
    elif isinstance(node, exp.Anonymous) and node.name.lower() in _JSON_BUILDERS:
        yield from ((key.name, value) for key, value in itertools.pairwise(node.expressions) if key.is_string)
    elif isinstance(node, exp.Insert):
        yield from _inserted(node)
    elif isinstance(node, exp.SetOperation):
        yield from _by_position([column.output_name for column in node.selects], node)
    elif isinstance(node, exp.Values | exp.Subquery | exp.CTE):
        yield from _by_position(node.alias_column_names, node)


def _set(settings: Sequence[object]) -> Iterator[tuple[str, exp.Expression]]:
    for setting in settings:
        if isinstance(setting, exp.EQ) and isinstance(setting.this, exp.Tuple):
            yield from _by_position([column.name for column in setting.this.expressions], setting.expression)
        elif isinstance(setting, exp.EQ):
            yield setting.this.name, setting.expression


def _inserted(insert: exp.Insert) -> Iterator[tuple[str, exp.Expression]]:
    columns = [column.name for column in insert.this.expressions] or insert.this.alias_column_names
    # An upsert that keeps a count starts it at 1.
    starts_count = insert.args.get("conflict") and insert.args["conflict"].expressions
    for name, value in _by_position(columns, insert.expression):
        if not (starts_count and value.name == "1"):
            yield name, value


def _by_position(columns: Sequence[str], source: object) -> Iterator[tuple[str, exp.Expression]]:
    waiting = [source] if columns else []
    while waiting:
        node = waiting.pop()
        if isinstance(node, exp.Select | exp.Tuple):
            values = itertools.takewhile(lambda value: not value.is_star, node.expressions)
            yield from ((name, value.unalias()) for name, value in zip(columns, values, strict=False))
        elif isinstance(node, exp.SetOperation):
            waiting += node.this, node.expression
        elif isinstance(node, exp.Values):
            waiting += node.expressions
        elif isinstance(node, exp.Subquery | exp.CTE):
            waiting.append(node.this)


def _term(node: object, depth: int = 0) -> Term:
    match node:
        case exp.Column() | exp.Dot():
            return _stored(node.name)
        case exp.Literal():
            return rules.literal(node.name)
        case exp.JSONExtract() | exp.JSONExtractScalar():
            return _stored(node.expression.output_name)
    return _compound(node, depth + 1) if depth < _DEEPEST else None


def _compound(node: object, depth: int) -> Term:
    def inner(*children: object) -> tuple[Term, ...]:
        return tuple(_term(child, depth) for child in children)

    match node:
        case exp.Paren() | exp.Cast() | exp.Alias() | exp.Subquery() | exp.Filter() | exp.Window() | exp.Nullif():
            return inner(node.this)[0]
        case exp.Neg():
            return rules.negated(*inner(node.this))
        case exp.Select() if len(node.expressions) == 1:
            return inner(*node.expressions)[0]
        case exp.Func() if isinstance(node, _KEEPING):
            return rules.first_stored(inner(node.this, *node.expressions))
        case exp.Coalesce():
            return Either(inner(node.this, *node.expressions))
        case exp.Case():
            return Either(inner(*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")))
        case exp.Binary() if type(node) in _OPERATORS:
            return Arithmetic(_OPERATORS[type(node)], *inner(node.this, node.expression))
    return None


def _stored(name: str) -> Stored | None:
    count = stored_count(name) or stored_count(name.lower())
    return Stored(count) if count else None
