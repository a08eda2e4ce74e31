import unicodedata

import psycopg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from psycopg.sql import SQL, Identifier

from stocktake.store.issues.search import Search

LETTERS = "aAnNảẢẹẸđĐàÀờỜжЖσΣς한%_\\.*([{|^$-#&~/ \n"
texts = st.text(LETTERS, max_size=6)


def is_found(connection, wanted, text):
    search = Search(wanted)
    query = SQL("SELECT {} FROM (SELECT %(text)s::text AS name) sample").format(search.condition(Identifier("name")))
    (found,) = connection.execute(query, search.parameters | {"text": text}).fetchone()
    assert found == search.matches(text)
    return found


def test_search_ignores_case_and_unicode_form_and_nothing_else(cluster):
    @given(texts, texts, st.sampled_from([str.lower, str.upper, str.swapcase, str.title]), st.booleans())
    @example("Ảnh đẹp Đà Lạt", ".jpg", str.lower, True)
    @example("Ờa " * 133, "", str.swapcase, False)
    def check(name, other, recase, decomposed):
        stored, typed = ("NFD", "NFC") if decomposed else ("NFC", "NFD")
        wanted = unicodedata.normalize(typed, recase(name))
        assert is_found(connection, wanted, unicodedata.normalize(stored, other + name + other))
        expected = all(word in other.casefold() for word in name.casefold().split())
        assert is_found(connection, name, unicodedata.normalize(stored, other)) == expected

    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        check()


@pytest.mark.parametrize(
    ("wanted", "text", "expected"),
    [
        ("john smith", "Smith, John", True),
        ("Smith, John", "Smith,John", True),
        ("Smith, John", r"Smith\, John,7", True),
        ("Smith, John", "Smith,Jane", False),
        ('"john smith"', "Smith, John", False),
        ("2024 “Smith, John”", "smith, john 2024.pdf", True),
        ('5" disk', 'disk 5".png', True),
        (",", "a,b", True),
        (",", "ab", False),
        ("hô", unicodedata.normalize("NFD", "hồ sơ"), False),
        ("cafe", unicodedata.normalize("NFD", "café.jpg"), False),
        ("café", unicodedata.normalize("NFD", "café"), True),
        ("하", unicodedata.normalize("NFD", "한"), False),
    ],
)
def test_words_match_in_any_order_and_up_to_their_last_accent(cluster, wanted, text, expected):
    with psycopg.connect(cluster.url()) as connection:
        assert is_found(connection, wanted, text) is expected
