from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from stocktake.core.errors import StoreError, Unreachable
from stocktake.store.issues.record import draw_ticket, record
from tests.support.site import DOCS_CONFIG

KEY = "stray_file:docs"


def issue(site, key=KEY):
    columns = "status, severity, occurrence_count, reopen_count"
    [row] = site.sql(f"SELECT {columns} FROM stocktake.system_issues WHERE coalesce_key = %s", [key])
    return row


def events(site):
    return site.column("SELECT event_type FROM stocktake.event_outbox ORDER BY id")


def flags(site):
    return site.sql("SELECT verification_status, warning_flags FROM stocktake.registry_status")[0]


@pytest.fixture
def scanned(site):
    site.docs(["a"], ["a", "x"])
    site.scan()
    return site


def test_each_transition_has_exactly_its_event(scanned):
    site = scanned
    site.scan()
    assert (issue(site), events(site)) == (("open", "warning", 2, 0), ["issue_opened"])
    site.files("up/y")
    site.scan()
    site.sql("UPDATE stocktake.findings SET opened_at = now() - interval '25h'")
    site.scan()
    site.scan()
    assert issue(site) == ("open", "high", 5, 0)
    for name in "xy":
        (site.folder / "up" / name).unlink()
    site.scan()
    assert (issue(site)[0], flags(site)) == ("resolved", ("verified", []))
    site.files("up/x")
    site.scan()
    site.scan()
    assert issue(site) == ("open", "warning", 7, 1)
    middle = ["count_integrity.changed", "count_integrity.escalated", "issue_resolved"]
    assert events(site) == ["issue_opened", *middle, "issue_opened"]


@pytest.mark.parametrize("status", ["resolved", "closed", "archived", None])
def test_an_issue_that_someone_else_closed_reopens(scanned, status):
    scanned.sql("UPDATE stocktake.system_issues SET status = %s", [status])
    assert flags(scanned) == ("failed", ["stray_file"])
    scanned.scan()
    assert (issue(scanned), events(scanned)) == (("open", "warning", 2, 1), ["issue_opened"] * 2)


def test_an_issue_that_someone_deleted_is_filed_again(scanned):
    scanned.sql("DELETE FROM stocktake.system_issues")
    scanned.scan()
    assert issue(scanned) == ("open", "warning", 1, 0)


def test_an_archived_issue_stays_flagged_and_reopens_on_a_new_unit(scanned):
    site = scanned
    site.files("up/y")
    site.scan()
    site.run(f"issues archive {KEY} --reason known")
    (site.folder / "up/y").unlink()
    site.scan()
    assert (issue(site)[0], flags(site), events(site)[-1]) == ("archived", ("failed", ["stray_file"]), "issue_archived")
    (site.folder / "up/x").rename(site.folder / "up/z")
    site.scan()
    assert (issue(site)[0], events(site)[-1]) == ("open", "issue_opened")


def test_an_archived_count_reopens_when_it_rises_or_its_time_is_up(site):
    site.sql("CREATE TABLE t (); CREATE TABLE c AS SELECT 'T' code, 't' source_location, 5 record_count")
    site.configure("catalog.table = 'c'")
    site.scan()
    for change, status in [
        ("UPDATE c SET record_count = 4", "archived"),
        ("UPDATE c SET record_count = 6", "open"),
        ("UPDATE stocktake.findings SET archived_until = now()", "open"),
    ]:
        site.run("issues archive phantom:T --reason known --until 7d")
        site.sql(change)
        site.scan()
        assert issue(site, "phantom:T")[0] == status


@pytest.mark.parametrize("config", ["[registry.docs]", "[registry.other]"])
def test_a_check_that_is_no_longer_configured_resolves_nothing(scanned, config):
    scanned.sql("CREATE TABLE other ()")
    scanned.configure(config)
    scanned.scan()
    assert (issue(scanned), events(scanned)) == (("open", "warning", 1, 0), ["issue_opened"])
    check = "SELECT ok, reason FROM stocktake.fn_count_integrity_check() WHERE code = 'docs'"
    [(ok, reason)] = scanned.sql(check)
    assert (ok, "not_rechecked" in reason) == (False, True)
    scanned.run(f"issues archive {KEY} --reason retired")
    assert scanned.value("SELECT bool_and(ok) FROM stocktake.fn_count_integrity_check()")


def test_a_partial_scan_leaves_the_rest_alone(scanned):
    scanned.sql("CREATE TABLE other ()")
    scanned.configure(f"{DOCS_CONFIG}\n[registry.other]")
    scanned.scan("other")
    assert issue(scanned) == ("open", "warning", 1, 0)
    assert scanned.value("SELECT warning_flags FROM stocktake.registry_status WHERE code = 'docs'") == ["stray_file"]


def test_dropping_a_table_or_its_registry_resolves_what_was_about_it(site):
    site.sql("CREATE TABLE loose ()")
    site.configure("[coverage]\n[registry.gone]")
    site.scan()
    site.sql("DROP TABLE loose")
    site.configure("[coverage]")
    site.scan()
    assert site.column("SELECT status FROM stocktake.system_issues") == ["resolved", "resolved"]


def test_an_older_result_is_discarded(scanned):
    site = scanned
    with site.store() as store:
        ticket, slow_report = draw_ticket(store), site.check()
        (site.folder / "up/x").unlink()
        site.scan()
        with store.transaction() as transaction:
            record(transaction, ticket, slow_report)
    assert (issue(site)[0], flags(site)) == ("resolved", ("verified", []))


def test_concurrent_first_scans_make_one_store_one_issue_and_one_event(site):
    site.docs(["a"], ["a", "x"])
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: site.scan(), range(6)))
    assert (issue(site)[0], events(site)) == ("open", ["issue_opened"])


def test_a_scan_whose_event_is_refused_leaves_nothing(scanned):
    scanned.sql("DELETE FROM stocktake.event_type_registry WHERE event_type = 'issue_resolved'")
    scanned.run("migrate")
    scanned.sql("ALTER TABLE stocktake.event_outbox ADD CHECK (event_type <> 'issue_resolved')")
    (scanned.folder / "up/x").unlink()
    scanned.sql("INSERT INTO docs (path) VALUES ('gone')")
    with pytest.raises(StoreError):
        scanned.scan()
    assert scanned.sql("SELECT coalesce_key, status FROM stocktake.system_issues") == [(KEY, "open")]
    assert scanned.value("SELECT count(*) FROM stocktake.scans") == 1


def test_only_units_that_changed_are_written(scanned):
    versions = "SELECT unit, xmin::text FROM stocktake.issue_units ORDER BY unit"
    [before] = scanned.sql(versions)
    scanned.files("up/y")
    scanned.scan()
    after = scanned.sql(versions)
    scanned.scan()
    assert (after[0], scanned.sql(versions)) == (before, after)


@pytest.mark.parametrize(
    ("event_type", "payload"),
    [
        ("unregistered", '{"ref_table": "t", "ref_id": "1"}'),
        *(
            ("issue_opened", payload)
            for payload in [
                '{"ref_table": "t", "ref_id": "1", "rows": []}',
                '{"ref_table": "t", "ref_id": {"a": 1}}',
                '{"ref_table": "t", "ref_id": null}',
                '{"ref_table": "t", "ref_id": "%s"}' % ("data" * 100),
                '{"ref_table": "t"}',
                '"text"',
            ]
        ),
    ],
)
def test_the_database_refuses_unregistered_types_and_data(scanned, event_type, payload):
    with pytest.raises(psycopg.IntegrityError):
        scanned.sql("INSERT INTO stocktake.event_outbox (event_type, payload) VALUES (%s, %s)", [event_type, payload])


def test_a_store_elsewhere_learns_that_the_database_is_gone(site, new_site):
    store = new_site()
    site.docs(["a"], ["a"])
    site.env["STOCKTAKE_STORE_URL"] = store.url
    site.scan()
    assert site.value("SELECT to_regnamespace('stocktake')") is None
    site.env["STOCKTAKE_DATABASE_URL"] = site.cluster.url("no_such_database")
    with pytest.raises(Unreachable):
        site.scan()
    assert (flags(store)[0], issue(store, "unverifiable:watched-database")[0]) == ("unverified", "open")
    site.env["STOCKTAKE_DATABASE_URL"] = site.url
    site.scan()
    assert store.value("SELECT bool_and(ok) FROM stocktake.fn_count_integrity_check()")


def test_a_condition_that_was_read_in_part_leaves_its_issue_as_it_is(site):
    site.sql("CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE TABLE t (id serial PRIMARY KEY, a int, b int)")
    site.sql("INSERT INTO t (a, b) VALUES (1, NULL), (NULL, 1)")
    relations = "[{ column = 'a', to = 'a.id' }, { column = 'b', to = 'b.id' }]"
    site.configure(f"scan.lock_timeout = '50ms'\nregistry.t.relations = {relations}")
    site.scan()
    with site.connect() as holder:
        holder.execute("LOCK b")
        assert site.scan().not_rechecked == ["missing_relation:t"]
    site.scan()
    assert events(site) == ["issue_opened", "issue_opened", "issue_resolved"]


def test_counting_rows_does_not_resolve_missing_files_or_what_was_not_measured(site):
    site.docs(["a", "gone"], ["a"], "catalog.table = 'c'\nregistry.D.files = { root = 'up', column = 'path' }")
    site.sql(
        "CREATE TABLE c AS SELECT 'D' code, 'docs' source_location, NULL source_model, 1 record_count, 1 actual_count"
    )
    site.scan()
    site.configure("catalog.table = 'c'")
    assert "not checked again: phantom:D" in site.run("scan", 1).stdout
    site.sql("UPDATE c SET source_model = 'B', record_count = 2")
    site.scan()
    assert (issue(site, "phantom:D")[0], issue(site, "drift:D")[0]) == ("open", "open")
    site.sql("UPDATE c SET actual_count = NULL")
    site.scan()
    assert issue(site, "drift:D")[0] == "resolved"
