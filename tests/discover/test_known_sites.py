"""A site with a catalog, also one that is built with Directus."""

import pytest

from tests.support.directus import NEW_COLLECTION, append, codes, lay_out_directus
from tests.support.site import found

CATALOG = """
    CREATE TABLE meta_catalog (code text, source_model text, source_location text, registry_collection text,
                               record_count int, status text DEFAULT 'active');
    CREATE TABLE scripts (id int PRIMARY KEY, code text, location text);
    INSERT INTO scripts VALUES (1, 'SC-1', 'bin/backup'), (2, 'SC-2', 'bin/deploy');
    INSERT INTO meta_catalog VALUES ('C-SC', 'B', 'File:bin/', 'scripts', 2),
                                    ('C-BI', 'A', 'birth_registry', NULL, NULL);
    INSERT INTO meta_catalog VALUES ('C-OLD', 'A', 'Directus:dropped', NULL, 5, 'retired');
    CREATE TABLE birth_registry (entity_code text UNIQUE, collection_name text);
    INSERT INTO birth_registry VALUES ('SC-1', 'scripts'), ('SC-2', 'scripts'), ('PO-1', 'posts');
    CREATE SEQUENCE issue_ticket_seq;
    CREATE TABLE system_issues (id serial PRIMARY KEY, ticket text NOT NULL, title text, issue_type text);
    INSERT INTO system_issues (ticket, title, issue_type) VALUES ('T-' || nextval('issue_ticket_seq'), 'Old', 'bug');
    CREATE TABLE event_outbox (id serial PRIMARY KEY, event_type text NOT NULL, payload jsonb, queue text NOT NULL);
    INSERT INTO event_outbox (event_type, queue) VALUES ('old', 'main');
"""


@pytest.fixture
def catalogued(site):
    site.sql(CATALOG)
    site.files("bin/backup", "bin/deploy")
    return site


def test_a_catalog_site_is_checked_straight_after_init(catalogued):
    catalogued.sql("CREATE TABLE countries (code text PRIMARY KEY); INSERT INTO countries VALUES ('VN')")
    catalogued.run("init")
    report = catalogued.check()
    assert (found(report), codes(report)) == ({"unregistered:public.countries": ["public.countries"]}, {"C-SC", "C-BI"})
    catalogued.sql("DROP TABLE countries")
    catalogued.sql("UPDATE scripts SET code = 'PO-1' WHERE id = 1; UPDATE scripts SET code = 'new' WHERE id = 2")
    (catalogued.folder / "bin/deploy").unlink()
    assert found(catalogued.check()) == {"phantom:C-SC": ["2"], "missing_birth:C-SC": ["2"], "mis_stabled:C-SC": ["1"]}


def test_required_columns_get_values_like_the_sites_own(catalogued):
    catalogued.run("init")
    catalogued.run("migrate")
    (catalogued.folder / "bin/deploy").unlink()
    catalogued.scan()
    assert catalogued.column("SELECT left(ticket, 2) FROM system_issues") == ["T-", "T-"]
    assert catalogued.column("SELECT DISTINCT queue FROM event_outbox") == ["main"]


def test_a_rollups_children_are_only_guessed(catalogued):
    catalogued.sql("INSERT INTO meta_catalog (code, record_count) VALUES ('ALL', 2)")
    assert '# children = ["C-SC"]' in catalogued.run("init --print").stdout
    catalogued.run("init")
    assert found(catalogued.check()) == {"unmonitored:ALL": 1}


def test_a_broken_catalog_is_named_and_check_still_works(catalogued):
    catalogued.sql("INSERT INTO meta_catalog (code) VALUES ('C-SC')")
    assert "repeats the code 'C-SC'" in catalogued.run("init").stdout
    assert codes(catalogued.check()) == {"scripts"}


def test_directus_with_a_catalog_registers_no_table_twice(catalogued):
    lay_out_directus(catalogued)
    catalogued.sql("""
        INSERT INTO meta_catalog VALUES ('C-PO', 'A', 'Directus:posts', NULL, 1);
        INSERT INTO directus_collections VALUES ('scripts'), ('meta_catalog'), ('system_issues'), ('birth_registry')""")
    catalogued.run("init --files uploads")
    catalogued.sql(NEW_COLLECTION)
    assert "unregistered:public.notes" in found(catalogued.check())
    text = (catalogued.folder / "stocktake.toml").read_text("utf-8")
    catalogued.configure(text.replace('ignore = ["*"]', "# "))
    report = catalogued.check()
    assert found(report) == {}
    assert codes(report) == {"C-SC", "C-BI", "C-PO", "authors", "blocks", "notes", "directus_files"}
    assert not catalogued.config().registry.keys() & {"authors", "blocks"}
    append(catalogued, "[registry.blocks]\ngroup_by = 'collection'\n")
    catalogued.sql("DELETE FROM authors")
    assert found(catalogued.check()) == {"missing_relation:C-PO": ["1"]}
