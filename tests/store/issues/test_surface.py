import pytest

from stocktake.cli.decider import name_of
from tests.support.site import DOCS_CONFIG, registry


@pytest.fixture
def scanned(site):
    site.sql("""
        CREATE TABLE t AS SELECT generate_series(1, 3) id; CREATE TABLE u AS SELECT 1 id;
        CREATE TABLE c (code text, source_location text, record_count int, parent_code text, species text);
        INSERT INTO c VALUES ('T', 't', 5, 'ALL', 'x'), ('U', 'u', 1, 'ALL', 'x'), ('ALL', NULL, 4, NULL, 'x')""")
    site.configure("catalog.table = 'c'")
    site.scan()
    return site


def failing(site):
    return site.column("SELECT code FROM stocktake.fn_count_integrity_check() WHERE NOT ok ORDER BY 1")


def test_the_view_agrees_with_the_report(scanned):
    scanned.sql("INSERT INTO c VALUES ('GONE', 'gone', 1, 'TOP'), ('LOOSE', NULL, 1, NULL), ('TOP', NULL, 1, NULL)")
    report = scanned.scan()
    names = ("counted", "actual", "orphan", "phantom", "gap", "verification_status", "warning_flags", "next_action")
    rows = scanned.sql(f"SELECT code, {', '.join(names)} FROM stocktake.registry_status")
    assert len(rows) == 6
    for code, *values in rows:
        assert values == [registry(report, code)[name] for name in names]


def test_totals_sum_leaves_only_and_are_null_where_a_part_is(scanned):
    totals = "SELECT counted, actual, phantom, phantom_status FROM stocktake.registry_totals"
    assert scanned.sql(totals) == [(6, 4, 2, "PIVOT_MISSING")]
    scanned.sql("DROP TABLE u")
    scanned.scan()
    assert scanned.sql(totals) == [(6, None, None, "PIVOT_MISSING")]


def test_a_rollup_follows_a_scan_of_one_child(scanned):
    scanned.sql("INSERT INTO t VALUES (4), (5)")
    scanned.scan("T")
    assert scanned.sql("SELECT counted, actual, phantom FROM stocktake.registry_status WHERE code = 'ALL'") == [
        (4, 6, 0)
    ]


def test_ratifying_confirms_the_flag_in_status_and_in_check(scanned):
    assert "PIVOT_MISSING (2 unconfirmed)" in scanned.run("status").stdout
    assert scanned.json("ratify phantom --by council")["status"] == "RATIFIED"
    status = scanned.run("status").stdout
    assert ("PIVOT_MISSING" in status, "unconfirmed" in status) == (False, False)
    assert registry(scanned.check(), "T")["warning_flags"] == ["phantom"]
    assert "needs no ratifying" in scanned.run("ratify drift --by council", 2).stderr


def test_a_pin_moves_a_registry_to_the_top_and_signals_once(scanned):
    def order():
        return [(row["code"], row["depth"]) for row in scanned.json("status")["registries"]]

    assert order() == [("ALL", 0), ("T", 1), ("U", 1)]
    for command in ("pin U --by Chi", "pin U"):
        scanned.run(command)
    assert order() == [("U", 0), ("ALL", 0), ("T", 1)]
    for command in ("unpin U", "unpin U"):
        scanned.run(command)
    assert [event["event_type"] for event in scanned.json("events list")] == [
        "pin.removed",
        "pin.created",
        "issue_opened",
    ]
    assert [event["actor"] for event in scanned.json("events list")[:2]] == [name_of(None), "Chi"]
    assert "Did you mean 'ALL'" in scanned.run("pin AL", 2).stderr


def test_status_totals_by_a_dimension(scanned):
    assert [(row["value"], row["actual"]) for row in scanned.json("status --by species")["totals"]] == [("x", 4)]
    assert "composition_level" in scanned.run("status --by colour", 2).stderr


def test_the_watchdog_fails_when_scans_stop(scanned):
    assert failing(scanned) == ["ALL", "T"]
    scanned.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '31 min'")
    assert failing(scanned) == ["ALL", "T", "U"]
    assert scanned.value("SELECT verification_status FROM stocktake.registry_status WHERE code = 'U'") == "stale"


def test_the_watchdog_fails_before_any_scan_and_when_site_checks_stop(site):
    site.configure("store.schema = 'My %s Store'\n[coverage]")
    site.run("migrate")
    call = site.value('SELECT check_sql FROM "My %s Store".verification_contracts')
    assert site.sql(call) == [("(scans)", False, "no scan is recorded")]
    site.scan()
    assert site.sql(call) == []
    site.sql("""UPDATE "My %s Store".site_checks SET scanned_at = now() - interval '1h'""")
    assert [row[:2] for row in site.sql(call)] == [("(scans)", False)]


def test_status_flags_an_archived_issue_outside_the_registries(site):
    site.sql("CREATE TABLE t AS SELECT 1 AS id")
    site.configure("check.odd.sql = 'SELECT id FROM t'")
    site.scan()
    site.run("issues archive sql_check:odd --reason known")
    status = site.run("status").stdout
    assert "SQL check returned rows (sql_check:odd, archived)" in status
    assert "Everything is verified" not in status
    assert failing(site) == []
    site.sql("DELETE FROM t")
    site.scan()
    assert "Everything is verified" in site.run("status").stdout


def test_decisions_can_come_before_the_first_scan(site):
    site.docs(["a", "gone"], ["a"])
    site.run("ratify phantom --by council")
    site.run("pin docs")
    site.scan()
    assert site.sql("SELECT pinned, warning_flags FROM stocktake.registry_status") == [(True, ["phantom"])]


def test_a_rollup_is_no_greener_than_anything_below_it(site):
    rollups = "registry.top.children = ['inner']\nregistry.inner.children = ['docs']\nregistry.also.children = ['docs']"
    site.docs(["a", "gone"], ["a"], f"{DOCS_CONFIG}\n{rollups}\nregistry.apart.table = 'docs'")
    report = site.scan()
    statuses = dict(site.sql("SELECT code, verification_status FROM stocktake.registry_status"))
    assert statuses == {result.code: result.verification_status for result in report.registries}
    assert failing(site) == ["also", "docs", "inner", "top"]
    site.files("up/gone")
    site.scan("docs")
    assert failing(site) == []
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '1 day' WHERE code = 'docs'")
    assert site.value("SELECT verification_status FROM stocktake.registry_status WHERE code = 'top'") == "stale"


def test_without_a_catalog_nothing_is_unconfirmed(site):
    site.docs(["a", "gone"], ["a"])
    site.scan()
    assert site.value("SELECT warning_flags FROM stocktake.registry_status") == ["phantom"]
    assert site.value("SELECT phantom_status FROM stocktake.registry_totals") == "RATIFIED"
