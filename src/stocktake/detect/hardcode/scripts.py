"""Finds hard-coding in JavaScript, TypeScript and Python."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode, SgRoot

from stocktake.detect.hardcode import rules
from stocktake.detect.hardcode.script_terms import CALLS, OPERATIONS, call_of, named, parts, string_value, term
from stocktake.detect.hardcode.vocabulary import COUNT_PATTERN, Vocabulary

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
    holder = string.parent()
    is_docstring = node.kind() == "string_content" and holder is not None and holder.kind() == "expression_statement"
    return not is_docstring


def _fault(node: SgNode) -> str | None:
    kind = node.kind()
    if kind in _GIVING:
        target, value = (node.field(name) for name in _GIVING[kind])
        if kind.startswith("augmented") and (sign := node.field("operator")) and sign.text() not in ("??=", "||="):
            changed = rules.Arithmetic(sign.text()[:-1], term(target), term(value))
            return rules.expression_fault(changed) or rules.given_fault(term(target), changed)
        if target and target.kind() in ("pattern_list", "tuple_pattern", "array_pattern"):
            return _first_given(zip(parts(target), parts(value), strict=False))
        return rules.given_fault(named(target), term(value))
    if kind == "jsx_attribute":
        return _first_given(itertools.pairwise(parts(node)))
    if kind in CALLS and (call := call_of(node))[0] in _SETTERS:
        return _first_given(itertools.pairwise(call[1]))
    return rules.expression_fault(term(node)) if kind in (*OPERATIONS, *CALLS) else None


def _first_given(pairs: Iterator[tuple[SgNode, SgNode]]) -> str | None:
    return next(filter(None, (rules.given_fault(named(target), term(value)) for target, value in pairs)), None)
