"""Translates JavaScript, TypeScript and Python syntax into terms. Their tree-sitter grammars are much alike."""

import re

from ast_grep_py import SgNode

from stocktake.detect.hardcode.rules import Arithmetic, Either, Stored, Term, Text, first_stored, literal, negated
from stocktake.detect.hardcode.vocabulary import stored_count

STRINGS = ("string", "template_string")
CALLS = ("call_expression", "call")
OPERATIONS = ("binary_expression", "binary_operator", "boolean_operator")

_DEEPEST = 40
_BRACKETS = (
    "parenthesized_expression",
    "non_null_expression",
    "as_expression",
    "satisfies_expression",
    "jsx_expression",
    "computed_property_name",
    "await_expression",
    "await",
)
_CONVERSIONS = ("Number", "BigInt", "String", "parseInt", "parseFloat", "int", "float", "str", "ref", "shallowRef")
_KEEPING = ("sum", "Sum", "F", "max", "min", "abs", "round", "floor", "ceil", "trunc")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def parts(node: SgNode | None) -> list[SgNode]:
    return [child for child in node.children() if child.is_named() and child.kind() != "comment"] if node else []


def string_value(node: SgNode) -> str | None:
    """The text of a string that has neither escapes nor substitutions."""
    pieces = [part for part in parts(node) if part.kind() not in ("string_start", "string_end")]
    plain = node.kind() in STRINGS and len(pieces) == 1 and pieces[0].kind() in ("string_fragment", "string_content")
    return pieces[0].text() if plain else None


def string_outline(node: SgNode) -> str:
    """The text of any string, with `_` for each substitution."""
    if node.kind() in (*STRINGS, "concatenated_string"):
        return "".join(
            string_outline(part) for part in parts(node) if part.kind() not in ("string_start", "string_end")
        )
    if node.kind() in ("template_substitution", "interpolation"):
        return "_"
    return _ESCAPE.sub(lambda found: "\n" if found[1] in "nrt" else found[1], node.text())


def named(node: SgNode | None) -> Term:
    """What a key, a target or an argument names, where a string is a name too."""
    while node and node.kind() == "computed_property_name":
        node = parts(node)[0]
    if node and node.kind() in STRINGS:
        return _stored(string_value(node) or "")
    return term(node)


def call_of(node: SgNode) -> tuple[str, list[SgNode]]:
    """The last name of the function, and the arguments."""
    function = node.field("function")
    name = function and (function.field("property") or function.field("attribute") or function)
    arguments = node.field("arguments")
    is_generator = arguments is not None and arguments.kind() == "generator_expression"
    return name.text() if name else "", parts(arguments)[: 1 if is_generator else None]


def term(node: SgNode | None, depth: int = 0) -> Term:
    if node is None or depth > _DEEPEST:
        return None
    kind, inner = node.kind(), parts(node)
    if kind.endswith(("identifier", "identifier_pattern")):
        return _stored(node.text())
    if kind in ("number", "integer", "float"):
        return literal(node.text())
    if kind in STRINGS:
        value = string_value(node)
        return Text() if value is None else literal(value)
    if kind in ("member_expression", "attribute"):
        field = node.field("property") or node.field("attribute")
        return term(node.field("object") if field and field.text() == "value" else field, depth + 1)  # Vue's refs
    if kind in ("subscript_expression", "subscript"):
        index = node.field("index") or node.field("subscript")
        return named(index) if index and index.kind() in STRINGS else None
    return _compound(node, inner, depth + 1) if inner else None


def _compound(node: SgNode, inner: list[SgNode], depth: int) -> Term:
    kind, operator = node.kind(), sign.text() if (sign := node.field("operator")) else ""
    if kind in _BRACKETS or (kind.startswith("unary_") and operator == "+"):
        return term(inner[0], depth)
    if kind.startswith("unary_") and operator == "-":
        return negated(term(inner[0], depth))
    if kind in OPERATIONS and operator in ("??", "||", "or"):
        return Either((term(inner[0], depth), term(inner[-1], depth)))
    if kind in OPERATIONS and operator in ("+", "-", "*", "/", "//", "%"):
        return Arithmetic(operator, term(inner[0], depth), term(inner[-1], depth))
    if kind in ("ternary_expression", "conditional_expression"):
        return Either((term(node.field("consequence") or inner[0], depth), term(inner[-1], depth)))
    return _called(node, depth) if kind in CALLS else None


def _called(node: SgNode, depth: int) -> Term:
    name, arguments = call_of(node)
    if name == "getattr":
        name, arguments = "get", arguments[1:]
    if not arguments:
        return None
    if name in _CONVERSIONS:
        return term(arguments[0], depth)
    read = named(arguments[0]) if arguments[0].kind() in STRINGS else None
    if read and name in ("get", "pop"):
        return Either((read, *(term(default, depth) for default in arguments[1:2])))
    return first_stored([read, *(term(argument, depth) for argument in arguments)]) if name in _KEEPING else None


def _stored(name: str) -> Stored | None:
    count = stored_count(name)
    return Stored(count) if count else None
