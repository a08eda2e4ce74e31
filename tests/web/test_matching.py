import unicodedata

import psycopg
from hypothesis import example, given
from hypothesis import strategies as st
from psycopg.sql import SQL

from stocktake.web.matching import found_in, matcher, patterns

LETTERS = "aAnNảẢẹẸđĐàÀờỜжЖσΣς한%_\\.*([{|^$-#&~/ \n"
texts = st.text(LETTERS, max_size=6)


def is_found(connection, wanted, text):
    query = SQL("SELECT {} FROM (SELECT %(text)s::text AS name) sample").format(found_in("name"))
    (found,) = connection.execute(query, patterns(wanted) | {"text": text}).fetchone()
    assert found == matcher(wanted)(text)
    return found


def test_search_ignores_case_and_unicode_form_and_nothing_else(cluster):
    @given(texts, texts, st.sampled_from([str.lower, str.upper, str.swapcase, str.title]), st.booleans())
    @example("Ảnh đẹp Đà Lạt", ".jpg", str.lower, True)
    @example("Ờa " * 133, "", str.swapcase, False)
    def check(name, other, recase, decomposed):
        stored, typed = ("NFD", "NFC") if decomposed else ("NFC", "NFD")
        wanted = unicodedata.normalize(typed, recase(name))
        assert is_found(connection, wanted, unicodedata.normalize(stored, other + name + other))
        assert is_found(connection, name, other) == (name.strip().casefold() in other.casefold())

    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        check()
