"""Unasked, a plan deletes only the points of rows that a scan saw."""

import pytest

from stocktake.core.errors import Refused
from tests.support.mirrors import mirror_config

NOTES = """
CREATE TABLE notes (slug text PRIMARY KEY, live boolean DEFAULT true);
INSERT INTO notes VALUES ('a'), ('b'), ('7')"""
POINTS = {1: {"doc": "a"}, 2: {"doc": "b"}, 3: {"doc": "7"}, 4: {"doc": "docs/handbook.pdf"}, 5: {"doc": "007"}}


@pytest.fixture(params=["table", "folder"])
def index(request, site):
    index = request.getfixturevalue(f"{request.param}_index")
    site.sql(NOTES)
    index.put(POINTS)
    site.configure(mirror_config(index, extra="where = 'live'"))
    return index


def kinds(report):
    [finding] = report.findings
    return [sum(group[kind] or 0 for group in finding.evidence["groups"]) for kind in ("abandoned", "unexplained")]


def test_points_of_other_sources_stay(site, index, cleanup):
    assert kinds(site.scan()) == [0, 2]
    with pytest.raises(Refused, match="--match"):
        cleanup.propose("ghost:notes", "delete_points")
    site.sql("DELETE FROM notes WHERE slug = '7'; UPDATE notes SET live = false WHERE slug = 'a'")
    site.scan()
    assert kinds(site.scan()) == [2, 2]
    assert kinds(site.check()) == [0, 0]
    cleanup.apply(cleanup.propose("ghost:notes", "delete_points"))
    assert set(index.contents()) == {2, 4, 5}


def test_a_point_of_two_rows_goes_after_the_second(site, index, cleanup):
    index.put({6: {"doc": ["a", "b"]}})
    index.remove(1, 2)
    for slug in ("none", "a", "b"):
        site.sql("DELETE FROM notes WHERE slug = %s", [slug])
        site.scan()
    cleanup.apply(cleanup.propose("ghost:notes", "delete_points"))
    assert set(index.contents()) == {3, 4, 5}


def test_an_edited_mirror_is_no_evidence(site, index):
    site.scan()
    site.configure(mirror_config(index, extra="""where = "slug = 'a'" """))
    assert kinds(site.scan()) == [0, 4]


def test_a_scan_that_cannot_read_the_index_forgets_nothing(site, table_index):
    site.sql(NOTES)
    table_index.put(POINTS)
    site.configure(mirror_config(table_index))
    site.scan()
    site.sql("DELETE FROM notes WHERE slug = 'a'; ALTER TABLE embeddings RENAME TO away")
    assert not site.scan().complete
    site.sql("ALTER TABLE away RENAME TO embeddings")
    assert kinds(site.scan()) == [1, 2]


def test_a_ghost_is_abandoned_whichever_mirror_of_its_index_reports_it(site, table_index, cleanup):
    site.sql(f"{NOTES}; CREATE TABLE faqs (slug text PRIMARY KEY); INSERT INTO faqs VALUES ('007')")
    table_index.put(POINTS)
    site.configure(mirror_config(table_index) + mirror_config(table_index, "faqs"))
    site.scan()
    site.sql("DELETE FROM notes WHERE slug = 'a'")
    assert kinds(site.scan()) == [1, 1]
    cleanup.apply(cleanup.propose("ghost:faqs", "delete_points"))
    assert set(table_index.contents()) == {2, 3, 4, 5}
