"""Staleness by text: in PostgreSQL where both sides are there, and otherwise within the budget."""

import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.model import Selection
from stocktake.detect.mirrors.texts import SPACING
from stocktake.runs.check import run_check
from tests.support.mirrors import mirror_config
from tests.support.site import found, registry

NOTES = "CREATE TABLE notes (id int PRIMARY KEY, body text, changed timestamptz);"


def write(site, index, bodies, chunks):
    site.sql("DELETE FROM notes")
    site.sql("INSERT INTO notes SELECT * FROM unnest(%s::int[], %s::text[])", [list(bodies), list(bodies.values())])
    index.put({n: {"doc": doc, "body": chunk} for n, (doc, chunk) in enumerate(chunks)})


def test_edited_and_doubled_chunks_are_stale(site, index):
    site.sql(NOTES)
    bodies = {1: "Một  hai\u00a0ba.\nBốn.", 2: "New words.", 3: "Once.", 4: "la la la", 5: None, 6: "Any", 7: "100%_\\"}
    chunks = [(1, "Một hai ba."), (1, "ba. Bốn."), (2, "Old words."), (3, "Once."), (3, " Once.\n"), (4, "la la")]
    write(site, index, bodies, [*chunks, (4, "la la"), (5, "Gone."), (6, None), (6, " "), (7, "0%_\\")])
    site.configure(mirror_config(index, text="body"))
    (finding,) = site.check().findings
    assert finding.coalesce_key == "stale_index:notes"
    assert dict(finding.unit_set) == {
        "2": "the text of 1 chunk is not in the row",
        "3": "1 chunk indexed more often than the row has it",
        "5": "the text of 1 chunk is not in the row",
    }


@pytest.mark.parametrize("index", ["table", "command"], indirect=True)
def test_the_verdict_is_that_of_the_definition(site, index):
    site.sql(NOTES)
    site.configure(mirror_config(index, text="body"))
    texts = st.text("aé \n\u3000", max_size=14)

    @settings(max_examples=8)
    @given(
        st.lists(st.tuples(texts, st.lists(st.slices(14) | texts, min_size=1, max_size=3)), min_size=25, max_size=25)
    )
    def compare(cases):
        chunks = [(n, body[c] if type(c) is slice else c) for n, (body, own) in enumerate(cases) for c in own]
        index.remove(*range(100))
        write(site, index, {99: "x", **{n: body for n, (body, _) in enumerate(cases)}}, [*chunks, (99, "x")])
        bare = [(n, "".join(chunk.split())) for n, chunk in chunks if chunk.split()]
        bodies = ["".join(body.split()) for body, _ in cases]
        stale = {n for n, c in bare if bare.count((n, c)) > sum(bodies[n].startswith(c, at) for at in range(14))}
        assert found(site.check()).get("stale_index:notes", []) == list(map(str, sorted(stale)))

    compare()


def test_postgresql_and_python_agree_on_what_spacing_is(site):
    spaces = site.column("SELECT n FROM generate_series(1, 20000) n WHERE chr(n) ~ %s ORDER BY n", [SPACING])
    assert spaces == [n for n in range(sys.maxunicode) if chr(n).isspace()]


def test_a_table_in_the_database_needs_no_budget(site, table_index):
    site.sql(NOTES)
    write(
        site,
        table_index,
        {1: "New.", 2: "Same."},
        [(1, "Old."), (2, "Same."), (3, "Ghost."), (None, "a"), ("None", "b")],
    )
    site.configure("verify.budget = '0'\n" + mirror_config(table_index, text="body"))
    assert found(site.check()) == {"ghost:notes": ["3", "point:3", "point:4"], "stale_index:notes": ["1"]}


@pytest.mark.parametrize("key", ["1.0", [1]])
def test_text_is_compared_also_where_sql_cannot_join_the_keys(site, table_index, key):
    site.sql(NOTES)
    write(site, table_index, {1: "New.", 2: "Same."}, [(key, "Old."), (2, "Same.")])
    site.configure(mirror_config(table_index, text="body"))
    assert found(site.check()) == {"stale_index:notes": ["1"]}


def test_a_row_that_is_edited_meanwhile_or_recently_is_not_stale(site, index, between_looks):
    site.sql(NOTES)
    write(site, index, {1: "Second.", 2: "Second."}, [(1, "First."), (2, "First.")])
    site.sql("UPDATE notes SET changed = now() WHERE id = 2")
    site.configure(mirror_config(index, text="body", extra="changed = 'changed'"))
    between_looks(lambda: site.sql("UPDATE notes SET body = 'Third.' WHERE id = 1"))
    assert found(site.check()) == {}


@pytest.mark.parametrize("index", ["server", "other", "command"], indirect=True)
def test_scans_go_round_within_the_budget_and_forget_nothing(site, index):
    site.sql(NOTES)
    write(site, index, dict.fromkeys(range(6), "0123456789"), [(n, "other") for n in range(6)])
    site.configure("verify.budget = '60B'\n" + mirror_config(index, text="body"))
    first = site.scan()
    assert len(found(first)["stale_index:notes"]) == 3
    assert "3 of 6 rows was not compared" in registry(first, "notes")["details"]["left_out"][0]
    site.scan()
    assert len(found(site.scan())["stale_index:notes"]) == 6
    assert len(found(run_check(site.config(), replace(Selection(), deep=True)))["stale_index:notes"]) == 6
    site.sql("UPDATE notes SET body = 'other56789'")
    assert len(found(site.scan())["stale_index:notes"]) == 3
    site.scan()
    assert found(site.scan()) == {}


def test_only_the_chosen_text_leaves_a_server(site, stand_in):
    site.sql(NOTES)
    write(site, stand_in.index, dict.fromkeys(range(6), "0123456789"), [(n, "345") for n in range(6)])
    site.configure("verify.budget = '40B'\n" + mirror_config(stand_in.index, text="body"))
    stand_in.requests.clear()
    assert found(site.check()) == {}
    assert [len(body["ids"]) for _, body in stand_in.requests if "body" in (body["with_payload"] or ())] == [2]
