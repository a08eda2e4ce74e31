"""The figures that belong to the site: its orphan counts, and stored counts that its own triggers move."""

import pytest

from stocktake.core.errors import Refused
from tests.support.site import found, registry

RELATION = "registry.T.relations = [{ column = 'parent', to = 't.id' }]"


@pytest.fixture
def counted(site):
    """Stocktake finds two orphans in T. ALL sums T, and LOOSE has no children."""
    site.sql("""
        CREATE TABLE t (id int PRIMARY KEY, parent int); INSERT INTO t VALUES (1, 1), (2, 8), (3, 9);
        CREATE TABLE catalog (code text, source_location text, parent_code text, record_count int, orphan_count int);
        INSERT INTO catalog VALUES ('T', 't', 'ALL', 3, 0), ('ALL', NULL, NULL, 3, 0), ('LOOSE', NULL, NULL, 1, 0)""")
    site.configure(f"catalog.table = 'catalog'\n{RELATION}")
    return site


def report_orphans(site, code, count):
    site.sql("UPDATE catalog SET orphan_count = %s WHERE code = %s", [count, code])


@pytest.mark.parametrize(
    ("code", "stored", "reported", "figure"),
    [("T", None, 0, 2), ("T", 1, 0, 2), ("T", 2, 0, 2), ("T", 7, 5, 7), ("ALL", 3, 1, 3), ("LOOSE", 4, 4, 4)],
)
def test_the_sites_orphans_beyond_ours_are_reported_and_are_no_drift(counted, code, stored, reported, figure):
    report_orphans(counted, code, stored)
    report = counted.check()
    expected = {"missing_relation:T": ["2", "3"], "unmonitored:LOOSE": 1}
    if reported:
        expected[f"reported_orphans:{code}"] = reported
    assert (found(report), registry(report, code)["orphan"]) == (expected, figure)


def test_an_outage_neither_changes_nor_resolves_reported_orphans(counted, cleanup):
    report_orphans(counted, "T", 7)
    counted.scan()
    counted.read_as("GRANT SELECT ON catalog TO {role}")
    report = counted.scan()
    assert ("reported_orphans:T" in report.not_rechecked, registry(report, "T")["orphan"]) == (True, None)
    assert cleanup.issues()["reported_orphans:T"] == "open"


def test_a_scan_of_a_child_keeps_the_sites_figure_on_its_total(counted):
    report_orphans(counted, "ALL", 9)
    counted.scan()
    counted.scan("T")
    assert counted.value("SELECT orphan FROM stocktake.registries WHERE code = 'ALL'") == 9


def test_a_recount_of_orphans_only_calls_the_sites_functions_and_only_on_request(counted, cleanup):
    report_orphans(counted, "ALL", 9)
    cleanup.scan()
    with pytest.raises(Refused, match=r"cleanup\.call\.recount"):
        cleanup.propose("reported_orphans:ALL", "recount")
    counted.sql("""
        CREATE PROCEDURE less() LANGUAGE sql
            AS $$UPDATE catalog SET orphan_count = orphan_count - 1 WHERE code = 'ALL'$$;
        CREATE PROCEDURE half() LANGUAGE sql AS $$UPDATE catalog SET orphan_count = orphan_count / 2$$""")
    cleaning = "cleanup = { auto = ['recount'], call.recount = ['less', 'half'] }"
    counted.configure(f"catalog.table = 'catalog'\n{RELATION}\n{cleaning}")
    cleanup.scan()
    assert counted.value("SELECT count(*) FROM stocktake.plans") == 0
    plan = cleanup.apply(cleanup.propose("reported_orphans:ALL", "recount"))
    assert (cleanup.status(plan), counted.value("SELECT orphan_count FROM catalog WHERE code = 'ALL'")) == (
        "applied",
        4,
    )
    assert found(cleanup.scan())["reported_orphans:ALL"] == 2
    assert "phantom_approval:ALL" not in cleanup.issues()


def test_a_count_that_has_moved_on_since_its_recount_is_no_failed_repair(counted, cleanup):
    counted.sql("""DELETE FROM catalog WHERE code <> 'T'; UPDATE catalog SET record_count = 1;
        CREATE FUNCTION move_on() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE catalog SET record_count = 2 WHERE record_count = 3; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER later AFTER UPDATE ON catalog INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION move_on()""")
    counted.configure("catalog.table = 'catalog'")
    cleanup.scan()
    cleanup.apply()
    assert (counted.value("SELECT record_count FROM catalog"), cleanup.issues()) == (2, {"drift:T": "open"})


@pytest.mark.parametrize(
    ("key", "collection"),
    [("serial", "collection = 'tbl'"), ("uuid DEFAULT gen_random_uuid()", "")],
    ids=["numbered, with a collection", "neither"],
)
def test_the_birth_records_of_our_own_issues_cause_no_issue_and_hide_none(site, cleanup, key, collection):
    site.sql(f"""
        CREATE TABLE births (id {key} PRIMARY KEY, code text, tbl text); INSERT INTO births (code) VALUES ('old');
        CREATE TABLE catalog (code text, source_location text, record_count int);
        INSERT INTO catalog VALUES ('B', 'births', 1), ('GONE', 'gone', NULL);
        CREATE TABLE tickets (id serial PRIMARY KEY, issue_type text);
        CREATE FUNCTION born() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.births (code, tbl) VALUES ('tickets/' || NEW.id, 'tickets'); RETURN NULL; END $$;
        CREATE TRIGGER born AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION born()""")
    site.configure(f"""store.issues = 'tickets'\ncatalog.table = 'catalog'
        [births]\ntable = 'births'\ncode = 'code'\n{collection}\ncolumn = 'code'\nsynthetic = '{{table}}/{{id}}'""")
    site.run("migrate")
    for _ in range(2):
        assert found(cleanup.scan()) == {"missing_table:GONE": ["gone"]}
    assert site.value("SELECT count(*) FROM births") == 2

    site.sql("INSERT INTO tickets (issue_type) VALUES ('theirs')")
    assert "drift:B" in found(cleanup.scan())
    cleanup.apply()
    assert site.value("SELECT record_count FROM catalog WHERE code = 'B'") == site.value("SELECT count(*) FROM births")
    events = site.value("SELECT count(*) FROM stocktake.events")
    assert found(cleanup.scan()) == {"missing_table:GONE": ["gone"]}
    assert (cleanup.pending(), site.value("SELECT count(*) FROM stocktake.events")) == ([], events)
