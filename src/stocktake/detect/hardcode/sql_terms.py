"""Applies the rules to one parsed SQL statement or expression."""

import itertools
from collections.abc import Iterator, Sequence

from sqlglot import exp

from stocktake.detect.hardcode import rules
from stocktake.detect.hardcode.rules import Arithmetic, Either, Stored, Term
from stocktake.detect.hardcode.vocabulary import stored_count

_OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_KEEPING = (exp.Sum, exp.Max, exp.Min, exp.Greatest, exp.Least, exp.Abs, exp.Round, exp.Floor, exp.Ceil)
_JSON_BUILDERS = ("json_build_object", "jsonb_build_object")
_DEEPEST = 40


def faults(tree: exp.Expression, columns: Sequence[str]) -> Iterator[str]:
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
