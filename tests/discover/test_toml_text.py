import tomllib

from hypothesis import given
from hypothesis import strategies as st

from stocktake.discover.draft import Block


@given(st.text(), st.text(), st.text(), st.text())
def test_any_text_reads_back_and_no_comment_leaks(code, name, value, why):
    block = Block(("registry", code), why=why).set(name, [value, {name: value}], why)
    assert tomllib.loads("\n".join(block.lines())) == {"registry": {code: {name: [value, {name: value}]}}}
    block.active = False
    assert tomllib.loads("\n".join(block.lines())) == {}
