"""Reviews the source files below one configured path, and takes Vue components apart into scripts."""

import html
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

from stocktake.catalog.hardcode import rules
from stocktake.catalog.hardcode.scripts import Review, review_script
from stocktake.catalog.hardcode.source_tree import read_source, source_files
from stocktake.catalog.hardcode.vocabulary import Vocabulary, stored_count
from stocktake.core.errors import Unreadable
from stocktake.core.units import file_unit

_LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".vue": "vue",
    ".py": "python",
}

_INTERPOLATION = re.compile(r"\{\{((?:(?!\{\{|\}\}|</script|-->).)*+)\}\}", re.DOTALL)
_SCRIPT_LANGUAGES = {"ts": "typescript", "tsx": "tsx"}
_LOOP_VARIABLES = re.compile(r"\A.*?\s(?:in|of)(?=\s)", re.DOTALL)


def review_path(root: Path, home: Path, vocabulary: Vocabulary, failures: list[Unreadable]) -> Iterator[dict[str, str]]:
    """The faults of each file, by `file:line` from the folder `home`. What cannot be read joins `failures`."""
    root, home = Path(os.path.normpath(root)), Path(os.path.normpath(home))
    for path in source_files(root, home, _LANGUAGES, failures.append):
        try:
            source = read_source(path, vocabulary.appears_in)
        except Unreadable as error:
            failures.append(error)
            continue
        if source is None:
            yield {}
            continue
        name, review = file_unit(os.path.relpath(path, home)), review_source(source, path.suffix, vocabulary)
        if review.unparsed:
            failures.append(Unreadable(f"cannot parse {name}:{min(review.unparsed)}, which mentions catalog data"))
        yield {f"{name}:{line}": fault for line, fault in review.standing().items()}


def review_source(source: str, suffix: str, vocabulary: Vocabulary) -> Review:
    review = Review()
    if suffix == ".vue":
        _VueComponent(source, vocabulary, review).read()
    else:
        review_script(source, _LANGUAGES[suffix], vocabulary, review)
    return review


class _VueComponent:
    """A single-file component: its scripts, and the expressions and text of its template."""

    def __init__(self, source: str, vocabulary: Vocabulary, review: Review) -> None:
        self._source, self._vocabulary, self._review = source, vocabulary, review

    def read(self) -> None:
        # To an HTML parser the `<` in `{{ a < b }}` opens a tag. Masking keeps every offset, so nodes index the source.
        masked = _INTERPOLATION.sub(lambda found: re.sub("[<>&]", "_", found[0]), self._source)
        root = SgRoot(masked, "html").root()
        for block in [root] if root.kind() == "ERROR" else root.children():
            if block.kind() == "script_element":
                self._script_block(block)
            elif block.kind() == "ERROR":
                self._give_up(block)
            elif (name := block.find(kind="tag_name")) and name.text() == "template":
                self._template(block)

    def _script_block(self, block: SgNode) -> None:
        for code in block.find_all(kind="raw_text"):
            self._script(self._text(code), _line(code), _SCRIPT_LANGUAGES.get(self._language(block), "javascript"))

    def _template(self, template: SgNode) -> None:
        for block in template.find_all(kind="script_element"):  # a template that is left open swallows what follows
            self._script_block(block)
        if self._language(template) not in ("", "html"):
            self._give_up(template)
            return
        for attribute in template.find_all(kind="attribute"):
            self._attribute(attribute)
        for text in template.find_all(kind="text"):
            self._literal(self._text(text), _line(text))
            for found in _INTERPOLATION.finditer(self._text(text)):
                line = _line(text) + found.string.count("\n", 0, found.start())
                self._script(f"({html.unescape(found[1])}\n)", line)
        for comment in template.find_all(kind="comment"):
            self._review.add_comment(comment, 1)
        for error in template.find_all(kind="ERROR"):
            self._give_up(error)

    def _attribute(self, attribute: SgNode) -> None:
        name, node = attribute.children()[0].text(), attribute.find(kind="attribute_value")
        if node is None:
            return
        value, line = html.unescape(self._text(node)), _line(node)
        if name.startswith((":", "v-bind:")):
            self._script(f"({{ {stored_count(name.partition(':')[2]) or 'value'}: ({value}\n) }})", line)
        elif name.startswith(("@", "v-on:")):
            self._script(value, line)
        elif name.startswith(("#", "v-slot")):
            self._script(f"({value}\n) => 0", line)
        elif name == "v-for":
            self._script(_LOOP_VARIABLES.sub(lambda found: "\n" * found[0].count("\n"), value), line)
        elif name.startswith("v-"):
            self._script(f"({value}\n)", line)
        elif count := stored_count(name):
            self._review.add(line, rules.given_fault(rules.Stored(count), rules.literal(value)))
        else:
            self._literal(value, line)

    def _script(self, code: str, line: int, language: str = "typescript") -> None:
        if self._vocabulary.appears_in(code):
            review_script(code, language, self._vocabulary, self._review, line)

    def _literal(self, text: str, line: int) -> None:
        if self._vocabulary.is_code(text):
            self._review.add(line, rules.code_fault(text))

    def _give_up(self, node: SgNode) -> None:
        if self._vocabulary.appears_in(node.text()):
            self._review.unparsed.add(_line(node))

    def _language(self, block: SgNode) -> str:
        attribute = block.children()[0].find(kind="attribute", regex=r"^lang\s*=")
        value = attribute and attribute.find(kind="attribute_value")
        return value.text() if value else ""

    def _text(self, node: SgNode) -> str:
        place = node.range()
        return self._source[place.start.index : place.end.index]


def _line(node: SgNode) -> int:
    return node.range().start.line + 1
