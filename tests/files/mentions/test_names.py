"""Finding names in text, without a database."""

import html
import json
import pickle
import re
import unicodedata
from functools import partial
from unittest.mock import patch
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.files.mentions import names as spelling
from stocktake.files.mentions.names import SEPARATOR, NameFinder, searchable

ENCODINGS = {
    "none": str,
    "percent": quote,
    "plus": quote_plus,
    "html": html.escape,
    "html numbers": lambda text: "".join(f"&#x{ord(each):x};" if not each.isalnum() else each for each in text),
    "html ascii": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "markdown": lambda text: re.sub(r"[()_*\\]", r"\\\g<0>", text),
    "slashes": lambda text: re.sub(r"""[ !"'()\\]""", r"\\\g<0>", text),
    "json": lambda text: json.dumps(text)[1:-1],
    "json as written": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
}
RESPELLINGS = [str, str.upper, str.lower, partial(unicodedata.normalize, "NFC"), partial(unicodedata.normalize, "NFD")]
SURROUNDINGS = ["{}", '<img src="/media/{}?w=2">', "![](https://example.org/{})", "see {}.", "请看{}文件", "a\n{}\tb"]

awkward = st.sampled_from([*"aZ09 .-_+%&;#'\"\\()<>=?éÉßİıσςΣệ日😀", "%20", "&amp;", "\\n", "\\u00e9", "e\u0301"])
letters = st.characters(categories=["L", "N", "P", "S"], exclude_characters="/")
names = st.lists(awkward | letters, min_size=1, max_size=24).map("".join)
encodings = st.sampled_from(list(ENCODINGS.values()))


def found(wanted, text):
    return {hit.name for hit in NameFinder(wanted).hits(searchable(text))}


@settings(max_examples=1000)
@given(names, st.sampled_from(RESPELLINGS), encodings, encodings, st.sampled_from(SURROUNDINGS))
def test_any_name_is_found_in_any_spelling_and_two_layers_of_encoding(name, respell, inner, outer, surrounding):
    text = outer(surrounding.format(inner(respell(name))))
    assert name in found([name], f"before{SEPARATOR}{text}{SEPARATOR}after")


@given(st.from_regex(r"[a-z]{1,9}\.[a-z]{3}", fullmatch=True), st.sampled_from(["x{}", "{}x", "x-{}", "{}.bak", "é{}"]))
def test_a_part_of_a_longer_name_is_no_mention(name, longer):
    assert found([name], f"/media/{longer.format(name)}") == set()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("aKdRwPbnXcLeVuHs.jpg", "mxc://example.org/QmTzaKdRwPbnXcLeVuHs_thumb"),
        ("A0EEBC999C0B4EF8BB6D6BB9BD380A11.png", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("report for the board.pdf", '"file: /media/report for\\n    the board.pdf"'),
        ("Q&A.pdf", "[x](/media/Q\\&A.pdf)"),
        ("é.jpg", "uploads\\%C3%A9.jpg"),
        ("a (1)&#92;", r"see a \\(1\\)&#92;."),
        ("Q&A\\", "see Q&amp;A\\."),
        ("new.jpg", "C:\\uploads\\new.jpg"),
        ("caf\udce9.jpg", "/media/caf%E9.jpg"),
        ("a.jpg", f"&#{'9' * 5000}; a.jpg \\ud800"),
    ],
)
def test_stems_and_odd_spellings(name, text):
    assert found([name], text) == {name}


def test_a_short_stem_does_not_count():
    assert found(["fifteen-letters.jpg"], "fifteen-letters") == set()


ESCAPE_PARTS = [
    "\\",
    '"',
    "n",
    "/",
    "u0041",
    "&",
    "amp;",
    "amp",
    "#37;",
    "lt",
    "%",
    "25",
    "00",
    "20",
    "C3",
    "A9",
    "a",
    " ",
]


@given(st.lists(st.sampled_from(ESCAPE_PARTS), max_size=12).map("".join))
def test_replacing_common_escapes_first_changes_no_result(text):
    for encoding in spelling._ENCODINGS:
        assert encoding.take_off(text) == encoding.take_off_one_by_one(text)


def test_folding_in_ascii_agrees_with_folding_for_every_character():
    layer = spelling.composed(" ".join(map(chr, range(1, 0x110000))))
    assert spelling.outline(layer) == re.sub("[^a-z0-9]", " ", spelling.folded(layer)).encode()


def test_names_that_start_alike_are_told_apart():
    finder = NameFinder(["holiday photo 1.jpg", "holiday photo 2.jpg", "holiday photo 12.jpg", "a.jpg"])
    text = "a.jpg, holiday photo 3.jpg, holiday photo 12.jpg and Holiday Photo 2.jpg"
    assert [hit.name for hit in finder.hits(searchable(text))] == [
        "a.jpg",
        "holiday photo 12.jpg",
        "holiday photo 2.jpg",
    ]


def test_names_that_begin_in_ascii_and_names_that_do_not_are_found_together():
    finder = NameFinder(["holiday in Huế.jpg", "Huế.png", "hu?.png", "文件.pdf"])
    text = "Ảnh: /HOLIDAY IN HUẾ.JPG, /huế.png, /hué.png, /文件.pdf"
    assert {hit.name for hit in finder.hits(searchable(text))} == {"holiday in Huế.jpg", "Huế.png", "文件.pdf"}


@given(st.lists(st.from_regex(r"(photo of the day |1)?[01]{1,3}\.jpg", fullmatch=True), min_size=2, max_size=30))
def test_short_heads_find_the_same_names_as_whole_ones(pool):
    wanted, written = pool[::2], pool[1::2]
    text = SEPARATOR.join(written)
    with patch("stocktake.files.mentions.names._CHARACTERS_IN_ALL_HEADS", 0):
        by_short_heads = found(wanted, text)
    assert by_short_heads == found(wanted, text) >= set(wanted) & set(written)


@pytest.mark.parametrize(
    "data",
    [
        *(pickle.dumps({"file": "d/11.pdf", "size": 1}, protocol) for protocol in (0, 2, 4)),
        b"\xac\xed\x00\x05t\x00\x0611.pdft\x00\x01a",
        b"\x81\xa1f\xaa11.pdf\xaa",
        "see 11.pdf".encode("utf-16"),
    ],
)
def test_a_name_is_found_in_serialized_objects(data):
    hits = NameFinder(["11.pdf", "1.pdf", "1"]).hits(searchable(spelling.text_in_binary(data)), is_binary=True)
    assert {hit.name for hit in hits} == {"11.pdf"}
