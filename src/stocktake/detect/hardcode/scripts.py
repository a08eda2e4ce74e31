"""Finds hard-coding in JavaScript, TypeScript and Python."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode, SgRoot

from stocktake.detect.hardcode import rules
from stocktake.detect.hardcode.script_terms import (
    CALLS,
    OPERATIONS,
    STRINGS,
    call_of,
    named,
    parts,
    string_outline,
    string_value,
    term,
)
from stocktake.detect.hardcode.vocabulary import COUNT_PATTERN, STATEMENT_PATTERN, Vocabulary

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


@dataclass
class Review:
    """What one file holds, by line number."""

    faults: dict[int, str] = field(default_factory=dict)
    waivers: dict[int, bool] = field(default_factory=dict)  # whether it gives a reason
    unparsed: set[int] = field(default_factory=set)  # syntax errors that may hide a fault

    def add(self, line: int, fault: str | None) -> None:
        if fault:
            self.faults.setdefault(line, fault)

    def add_comment(self, comment: SgNode, first_line: int) -> None:
        """A waiver covers its own line, or the next if it stands alone."""
        if (has_reason := rules.waiver(comment.text())) is None:
            return
        if (holder := comment.parent()) and holder.kind() == "jsx_expression" and not parts(holder):
            comment = holder
        place, before, after = comment.range(), comment.prev(), comment.next()
        alone = not (before and before.range().end.line == place.start.line and before.kind() != "jsx_text")
        alone = alone and not (after and after.range().start.line == place.end.line and after.kind() != "jsx_text")
        first = last = place.end.line + 1 if alone else place.start.line
        if alone and after and after.kind() == "element":  # no comment can stand among a tag's attributes
            last = after.children()[0].range().end.line
        self.waivers |= dict.fromkeys(range(first_line + first, first_line + last + 1), has_reason)

    def standing(self) -> dict[int, str]:
        """The faults that are not waived."""
        return {
            line: fault + (rules.WITHOUT_REASON if line in self.waivers else "")
            for line, fault in sorted(self.faults.items())
            if not self.waivers.get(line)
        }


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
    from stocktake.detect.hardcode.sql_text import review_string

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
