"""Deleting one mirror's ghosts takes nothing that belongs to another."""

import pytest

from tests.support.site import found

TABLES = """
CREATE TABLE docs (id int PRIMARY KEY); INSERT INTO docs VALUES (1), (2);
CREATE TABLE faqs (id int PRIMARY KEY); INSERT INTO faqs VALUES (3);
CREATE TABLE small (id text PRIMARY KEY, doc int); INSERT INTO small VALUES ('a', 1), ('b', 2), ('c', 3);
"""
DOCS = "registry.docs.mirror = { table = 'small', key = 'doc' }\n"
FAQS = "registry.faqs.mirror = { table = 'small', key = 'doc', url_env = 'FAQ_INDEX_URL' }\n"


def test_no_point_is_a_ghost_while_the_url_of_a_possible_sharer_is_unset(site, monkeypatch):
    monkeypatch.delenv("FAQ_INDEX_URL", raising=False)
    site.sql(TABLES)
    site.configure(DOCS + FAQS)
    assert set(found(site.check())) == {"unverifiable:docs", "unverifiable:faqs"}


def test_a_worker_without_the_url_of_a_possible_sharer_deletes_nothing(site, cleanup, monkeypatch):
    monkeypatch.delenv("FAQ_INDEX_URL", raising=False)
    site.sql(TABLES)
    site.configure(DOCS)
    site.scan()
    plan = cleanup.propose("ghost:docs", "delete_points")
    site.configure(DOCS + FAQS)
    cleanup.apply(plan)
    assert cleanup.status(plan) == "approved"
    assert site.value("SELECT count(*) FROM small") == 3


@pytest.mark.parametrize(("own", "other"), [("pg_small", "pg_big"), ("pg/small", "pg/old_small")])
def test_the_record_of_the_same_chunk_in_another_index_stays(site, cleanup, own, other):
    site.sql(f"""{TABLES}
        CREATE TABLE upsertion_record (
            uuid serial PRIMARY KEY, key varchar, namespace varchar, group_id varchar, updated_at float8);
        INSERT INTO upsertion_record (key, namespace) VALUES ('c', '{own}'), ('c', '{other}')""")
    site.configure(DOCS)
    site.scan()
    cleanup.apply(cleanup.propose("ghost:docs", "delete_points"))
    assert site.column("SELECT namespace FROM upsertion_record") == [other]
