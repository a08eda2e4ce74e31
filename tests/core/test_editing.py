import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.config.blocks import Block
from stocktake.core.config.editing import lines_of, with_section, without_section

SECTION = '[[registry.docs.files]]\nroot = "up"\ncolumn = "cover"  # 3 of 3\n'


@pytest.mark.parametrize(
    "text",
    [
        "[[registry.docs.files]]  # keep\nroot = 'up'\n[scan]\ngrace = '1h'",
        "  [ registry.'docs'.files ]  # keep\nroot = 'up'\n[registry.other.files]\nroot = 'x'\n",
        "\ufeff[registry.docs.files]\r\nroot = 'up'  # keep\r\n",
        "registry.docs.files = { root = 'up' }  # keep\n",
        "[registry.docs]\nfiles = [\n  { root = 'up' },  # keep\n]\n",
        "registry = { docs = { files = { root = 'up' } } }  # keep\n",
        "# keep\n[registry.docs]\nfiles.root = 'up'\n",
    ],
)
def test_a_rule_is_added_however_the_first_is_written(text):
    edited = with_section(text, ("registry", "docs", "files"), SECTION)
    rules = tomllib.loads(edited.removeprefix("\ufeff"))["registry"]["docs"]["files"]
    assert rules == [{"root": "up"}, {"root": "up", "column": "cover"}]
    assert "# keep" in edited


def test_a_section_is_commented_out_and_its_neighbours_stay():
    text = "[[registry.a.files]]\nroot = 'a'\n\n[[registry.up.files]]\nroot = 'up'  # no rule yet\n[registry.z]\n"
    assert without_section(text, "up") == text.replace("[[registry.up.files]]\n", "# [[registry.up.files]]\n# ")


@given(st.text(), st.text(), st.text(), st.text())
def test_any_text_reads_back_and_no_comment_leaks(code, name, value, why):
    block = Block(("registry", code), why=why).set(name, [value, {name: value}], why)
    assert tomllib.loads("\n".join(lines_of(block))) == {"registry": {code: {name: [value, {name: value}]}}}
    block.active = False
    assert tomllib.loads("\n".join(lines_of(block))) == {}
