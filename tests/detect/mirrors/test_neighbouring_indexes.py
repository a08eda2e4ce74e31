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
    plan = cleanup.propose("ghost:docs", "delete_points", "**")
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
    cleanup.apply(cleanup.propose("ghost:docs", "delete_points", "**"))
    assert site.column("SELECT namespace FROM upsertion_record") == [other]


def test_records_go_by_the_id_that_the_caller_gave(site, cleanup):
    site.sql(f"""{TABLES}
        ALTER TABLE small ADD custom_id text; UPDATE small SET custom_id = 'chunk-' || doc;
        CREATE TABLE upsertion_record (
            uuid serial PRIMARY KEY, key varchar, namespace varchar, group_id varchar, updated_at float8);
        INSERT INTO upsertion_record (key, namespace) SELECT custom_id, 'kb' FROM small""")
    site.configure(DOCS)
    site.scan()
    plan = cleanup.apply(cleanup.propose("ghost:docs", "delete_points", "**"))
    assert site.column("SELECT key FROM upsertion_record ORDER BY 1") == ["chunk-1", "chunk-2"]
    cleanup.undo(plan)
    assert site.value("SELECT count(*) FROM upsertion_record") == 3


@pytest.mark.parametrize(
    "view",
    [
        "CREATE VIEW shown AS SELECT * FROM small WHERE id >= 'c'",
        "CREATE VIEW shown AS SELECT doc FROM small WHERE id >= 'c'",
        "CREATE VIEW inner_view AS TABLE small; CREATE VIEW shown AS SELECT id, doc FROM inner_view WHERE doc > 2",
        "CREATE TABLE shown () INHERITS (small); DELETE FROM small WHERE doc = 3; INSERT INTO shown VALUES ('c', 3)",
    ],
)
def test_a_mirror_on_a_view_or_a_child_protects_the_points_that_it_shows(site, view):
    site.sql(f"{TABLES} {view}; INSERT INTO faqs VALUES (2); DELETE FROM docs WHERE id = 2")
    site.configure(DOCS + "registry.faqs.mirror = { table = 'shown', key = 'doc' }")
    assert found(site.check()) == {"ghost:docs": ["2"], "unindexed:faqs": ["2"]}


def test_no_point_is_a_ghost_beneath_a_view_that_renames_its_key(site):
    site.sql(f"{TABLES} CREATE VIEW shown AS SELECT id AS doc, doc AS id FROM small WHERE doc = 3")
    site.configure(DOCS + "registry.faqs.mirror = { table = 'shown', key = 'id' }")
    [finding] = site.check().findings
    assert finding.coalesce_key == "unverifiable:docs"
    assert "name public.small itself" in finding.summary


def test_an_undo_restores_points_beside_those_of_another_mirror(site, cleanup):
    site.sql(f"{TABLES} INSERT INTO small VALUES ('faq', 3)")
    site.configure(DOCS + """registry.faqs.mirror = { table = 'small', key = 'doc', filter = "id = 'faq'" }""")
    site.scan()
    plan = cleanup.apply(cleanup.propose("ghost:docs", "delete_points", "**"))
    assert site.column("SELECT id FROM small WHERE doc = 3") == ["faq"]
    cleanup.undo(plan)
    assert site.column("SELECT id FROM small WHERE doc = 3 ORDER BY 1") == ["c", "faq"]
