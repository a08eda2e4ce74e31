"""Finds hard-coding in JavaScript, TypeScript and Python, whose tree-sitter grammars are much alike."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode, SgRoot

from stocktake.catalog.hardcode import rules
from stocktake.catalog.hardcode.rules import (
    Arithmetic,
    Either,
    Stored,
    StringLiteral,
    Term,
    Waiver,
    first_stored,
    literal,
    negated,
)
from stocktake.catalog.hardcode.vocabulary import COUNT_PATTERN, STATEMENT_PATTERN, Vocabulary, stored_count

# The kinds of node that give a value to a name, with the fields that hold the two.
_GIVING = {
    "pair": ("key", "value"),
    "variable_declarator": ("name", "value"),
    "assignment_expression": ("left", "right"),
    "augmented_assignment_expression": ("left", "right"),
    "assignment_pattern": ("left", "right"),
    "object_assignment_pattern": ("left", "right"),
    "required_parameter": ("pattern", "value"),
    "field_definition": ("property", "value"),
    "public_field_definition": ("name", "value"),
    "assignment": ("left", "right"),
    "augmented_assignment": ("left", "right"),
    "named_expression": ("name", "value"),
    "keyword_argument": ("name", "value"),
    "default_parameter": ("name", "value"),
    "typed_default_parameter": ("name", "value"),
}
_SETTERS = ("set", "setattr", "setdefault", "$set")
_STATE_HOOKS = ("useState", "createSignal")
_QUERY_OPTION = re.compile(
    r"\w*sort(_?(by|order))?|order(_?by)?|project(ion)?|select|fields|inc(rement)?|find(_?one)?|(create_?)?index",
    re.IGNORECASE,
)
_SQL_STRING = rf"""^[a-zA-Z]*['"`]+(?:\s|\\[nrt\n])*{STATEMENT_PATTERN}"""
_MOST_ANCESTORS = 12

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


@dataclass
class Review:
    """What one file holds, by line number."""

    faults: dict[int, str] = field(default_factory=dict)
    waivers: dict[int, Waiver] = field(default_factory=dict)
    unparsed: set[int] = field(default_factory=set)  # syntax errors that may hide a fault

    def add(self, line: int, fault: str | None) -> None:
        if fault:
            self.faults.setdefault(line, fault)

    def add_comment(self, comment: SgNode, first_line: int) -> None:
        """A waiver covers its own line, or the next if it stands alone."""
        waiver = rules.waiver(comment.text())
        if waiver is Waiver.ABSENT:
            return
        if (holder := comment.parent()) and holder.kind() == "jsx_expression" and not parts(holder):
            comment = holder
        place, before, after = comment.range(), comment.prev(), comment.next()
        alone = not (before and before.range().end.line == place.start.line and before.kind() != "jsx_text")
        alone = alone and not (after and after.range().start.line == place.end.line and after.kind() != "jsx_text")
        first = last = place.end.line + 1 if alone else place.start.line
        if alone and after and after.kind() == "element":  # no comment can stand among a tag's attributes
            last = after.children()[0].range().end.line
        self.waivers |= dict.fromkeys(range(first_line + first, first_line + last + 1), waiver)

    def standing(self) -> dict[int, str]:
        """The faults that are not waived."""
        standing = {}
        for line, fault in sorted(self.faults.items()):
            waiver = self.waivers.get(line, Waiver.ABSENT)
            if waiver is not Waiver.WITH_REASON:
                standing[line] = fault + waiver.remark
        return standing


def review_script(source: str, language: str, vocabulary: Vocabulary, review: Review, first_line: int = 1) -> None:
    root = SgRoot(source, language).root()

    def line(node: SgNode) -> int:
        return first_line + node.range().start.line

    if vocabulary.code_pattern:
        for node in root.find_all(regex=rf"^\s*(?:{vocabulary.code_pattern})\s*$"):
            if _is_whole_literal(node):
                blank_lines = node.text()[: -len(node.text().lstrip())].count("\n")
                review.add(line(node) + blank_lines, rules.code_fault(node.text().strip()))
    for mention in root.find_all(regex=f"^(?:{COUNT_PATTERN})$"):
        for node in itertools.islice(_ancestors(mention), _MOST_ANCESTORS):
            review.add(line(node), _fault(node))
    for node in root.find_all(regex=_SQL_STRING):
        review.add(line(node), _sql_fault(node, vocabulary))
    if "stocktake-allow" in source:
        for comment in root.find_all(kind="comment"):
            review.add_comment(comment, first_line)
    review.unparsed.update(line(error) for error in root.find_all(kind="ERROR") if vocabulary.appears_in(error.text()))


def _ancestors(node: SgNode) -> Iterator[SgNode]:
    while (parent := node.parent()) and not parent.kind().endswith(("statement", "block")):
        yield (node := parent)


def _is_whole_literal(node: SgNode) -> bool:
    if node.kind() == "jsx_text":
        return True
    string = node.parent()
    if string is None or string_value(string) != node.text().strip():
        return False
    return not (node.kind() == "string_content" and _is_docstring(string))


def _is_docstring(string: SgNode) -> bool:
    holder = string.parent()
    return holder is not None and holder.kind() == "expression_statement"


def _sql_fault(node: SgNode, vocabulary: Vocabulary) -> str | None:
    if node.kind() not in (*STRINGS, "concatenated_string") or _is_docstring(node):
        return None
    from stocktake.catalog.hardcode.schemas import review_string

    return next(review_string(string_outline(node), vocabulary), None)


def _is_query_option(pair: SgNode) -> bool:
    """In `sort: {record_count: -1}` and `.select({record_count: 1})`, the number is a direction or a switch."""
    holder = (mapping := pair.parent()) and mapping.parent()
    if holder and holder.kind() in ("arguments", "argument_list") and (call := holder.parent()):
        name = call_of(call)[0]
    else:
        target = holder.field(_GIVING[holder.kind()][0]) if holder and holder.kind() in _GIVING else None
        name = target.text() if target else ""
    return parts(pair)[-1].text() in ("1", "-1") and bool(_QUERY_OPTION.fullmatch(name.strip("'\"$")))


def _fault(node: SgNode) -> str | None:
    kind = node.kind()
    if kind == "pair" and _is_query_option(node):
        return None
    if kind in _GIVING:
        target, value = (node.field(name) for name in _GIVING[kind])
        if kind.startswith("augmented") and (sign := node.field("operator")) and sign.text() not in ("??=", "||="):
            changed = rules.Arithmetic(sign.text()[:-1], term(target), term(value))
            return rules.expression_fault(changed) or rules.given_fault(term(target), changed)
        if target and target.kind() in ("pattern_list", "tuple_pattern", "array_pattern"):
            hook, arguments = call_of(value) if value and value.kind() in CALLS else ("", [])
            values = arguments[:1] if hook in _STATE_HOOKS else parts(value)
            return _first_given(zip(parts(target), values, strict=False))
        return rules.given_fault(named(target), term(value))
    if kind == "jsx_attribute":
        return _first_given(itertools.pairwise(parts(node)))
    if kind in CALLS and (call := call_of(node))[0] in _SETTERS:
        return _first_given(itertools.pairwise(call[1]))
    return rules.expression_fault(term(node)) if kind in (*OPERATIONS, *CALLS) else None


def _first_given(pairs: Iterator[tuple[SgNode, SgNode]]) -> str | None:
    return next(filter(None, (rules.given_fault(named(target), term(value)) for target, value in pairs)), None)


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
        return StringLiteral() if value is None else literal(value)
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
