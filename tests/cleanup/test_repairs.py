from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from stocktake.cleanup import plans
from stocktake.core.errors import Refused
from tests.support.timing import wait_for_a_blocked_session

BIRTHS = "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code' }\n"


def counted(site, stored, config=""):
    site.sql(f"""
        CREATE TABLE t AS SELECT generate_series(1, 100) id;
        CREATE TABLE catalog (code varchar(8) UNIQUE, source_location text, record_count int, actual_count int);
        INSERT INTO catalog VALUES ('CAT-009', 'Directus:t', {stored})""")
    site.configure(f"catalog.table = 'catalog'\n{config}")


def stored(site):
    return site.sql("SELECT record_count, actual_count FROM catalog ORDER BY code")[0]


def test_a_recount_is_undone_only_where_nothing_newer_stands(site, cleanup):
    counted(site, "90, 80")
    cleanup.scan()
    plan = cleanup.apply()
    assert (stored(site), cleanup.issues()) == ((100, 100), {"drift:CAT-009": "resolved"})
    site.sql("UPDATE catalog SET actual_count = 7")
    cleanup.undo(plan)
    assert (stored(site), cleanup.pending()) == ((90, 7), [])


def test_a_recount_includes_a_writer_that_it_had_to_wait_for(site, cleanup):
    counted(site, "90, NULL", "scan.lock_timeout = '1m'")
    cleanup.scan()
    cleanup.approve()
    with site.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("INSERT INTO t VALUES (0); UPDATE catalog SET record_count = record_count + 1")
        draining = pool.submit(cleanup.drain)
        wait_for_a_blocked_session(site)
        writer.commit()
        draining.result()
    assert stored(site) == (101, None)


def test_a_small_recount_does_not_cover_a_later_mass_deletion(site, cleanup):
    counted(site, "101, NULL")
    cleanup.scan()
    site.sql("DELETE FROM t")
    plan = cleanup.apply()
    assert (stored(site), cleanup.states(plan)) == ((101, None), {"record_count": "skipped"})


def test_the_sites_function_is_no_way_around_approval_or_undo(site, cleanup):
    counted(site, "200, NULL", "cleanup.call.recount = 'refresh'")
    site.sql("""
        INSERT INTO catalog VALUES ('CAT-010', 't', 500, NULL), ('CAT-011', 't', 105, NULL), ('CAT-012', 't', 90, NULL);
        CREATE PROCEDURE refresh() LANGUAGE sql AS 'UPDATE catalog SET record_count = 100'""")
    cleanup.scan()
    plan_for = {plan.entity_code: plan.id for plan in cleanup.do(plans.list_plans)}
    cleanup.do(plans.reject, plan_for["CAT-011"], "ops")
    cleanup.apply(plan_for["CAT-009"], allow_large=True)
    assert site.column("SELECT record_count FROM catalog ORDER BY code") == [100, 500, 105, 100]
    cleanup.undo(plan_for["CAT-009"])
    assert stored(site) == (200, None)


def test_automatic_recounts_keep_up_with_a_busy_table(site, cleanup):
    counted(site, "90, NULL", "cleanup.auto = ['recount']")
    site.sql("""
        CREATE FUNCTION grow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (0); RETURN NULL; END';
        CREATE TRIGGER grow AFTER UPDATE ON catalog FOR EACH ROW EXECUTE FUNCTION grow()""")
    for count in (100, 101, 102):
        cleanup.scan()
        assert (stored(site), cleanup.issues()) == ((count, None), {"drift:CAT-009": "open"})


def test_a_register_statement_that_mends_nothing_runs_once_unasked(site, cleanup):
    files = "registry.docs.files = { root = 'up', column = 'path', grace = '0s' }"
    site.docs(["a"], ["a", "x"], f"cleanup.auto = ['register']\n{files}")
    cleanup.scan()
    wrong = ", register = 'INSERT INTO docs (path) VALUES (nullif(%(unit)s, %(unit)s))' }"
    site.configure(f"cleanup.auto = ['register']\n{files.replace(' }', wrong)}")
    cleanup.scan()
    site.files("up/y")
    cleanup.scan()
    assert (site.value("SELECT count(*) FROM docs"), cleanup.pending()) == (2, [("register", "stray_file:docs", 2)])


def test_a_recount_measures_files_and_rollups_and_leaves_the_orphans(site, cleanup):
    config = (
        "catalog.table = 'c'\ncleanup.auto = ['recount']\nregistry = { D.files.column = 'path', ALL.children = 'D' }"
    )
    site.docs(["a", None], ["a"], config)
    site.sql("""
        CREATE TABLE c (code text, source_location text, registry_collection text, actual_count int, orphan_count int);
        INSERT INTO c VALUES ('D', 'File:up/', 'docs', 2, 0), ('ALL', NULL, NULL, 2, 140)""")
    cleanup.scan()
    assert site.sql("SELECT actual_count, orphan_count FROM c ORDER BY code DESC") == [(1, 0), (1, 140)]


def test_a_repair_that_does_not_hold_needs_a_person(site, cleanup):
    counted(site, "90, NULL", "cleanup.auto = ['recount']")
    site.sql("""
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
        CREATE TRIGGER keep BEFORE UPDATE ON catalog FOR EACH ROW EXECUTE FUNCTION keep()""")
    cleanup.scan()
    cleanup.scan()
    assert cleanup.issues() == {"drift:CAT-009": "open", "phantom_approval:CAT-009": "open"}
    assert site.column("SELECT status FROM stocktake.plans ORDER BY id") == ["applied", "pending"]
    assert "did not keep; if a trigger guards the counts, see cleanup.settings" in site.run("plans show 1").stdout
    site.sql("DROP TRIGGER keep ON catalog")
    cleanup.apply()
    assert set(cleanup.issues().values()) == {"resolved"}


@pytest.fixture
def unborn(site, cleanup):
    site.sql("""
        CREATE TABLE births (code varchar(5), tbl text, note text); CREATE TABLE things (id int PRIMARY KEY, code text);
        INSERT INTO things VALUES (1, 'A'), (2, 'O''N%'), (3, NULL), (4, 'too long'), (5, 'A')""")
    site.configure(f"{BIRTHS}[registry.things]")
    cleanup.scan()


@pytest.mark.usefixtures("unborn")
def test_births_are_written_once_and_undone_unless_changed(site, cleanup):
    assert cleanup.pending() == [("register", "missing_birth:things", 3)]
    plan = cleanup.apply()
    assert site.sql("SELECT code, tbl FROM births ORDER BY 1") == [("A", "things"), ("O'N%", "things")]
    site.sql("UPDATE births SET note = 'edited' WHERE code = 'A'")
    cleanup.undo(plan)
    assert (site.column("SELECT code FROM births"), cleanup.pending()) == (["A"], [])


@pytest.mark.usefixtures("unborn")
def test_a_code_that_the_birth_table_refuses_spares_the_others(site, cleanup):
    site.sql("ALTER TABLE births ADD CHECK (code <> 'A')")
    plan = cleanup.apply()
    assert (cleanup.states(plan), cleanup.status(plan)) == ({"1": "failed", "2": "done", "5": "failed"}, "failed")


@pytest.mark.usefixtures("unborn")
def test_new_units_never_change_a_plan(site, cleanup):
    first = cleanup.newest()
    site.sql("INSERT INTO things VALUES (6, 'B')")
    cleanup.scan()
    assert (cleanup.status(first), cleanup.pending()) == ("superseded", [("register", "missing_birth:things", 4)])
    assert f"plan {cleanup.newest()} replaces it" in site.run(f"plans approve {first} --by ops", 2).stderr
    cleanup.approve()
    site.sql("INSERT INTO things VALUES (7, 'C')")
    cleanup.scan()
    assert "C" not in site.column("SELECT code FROM births")
    assert cleanup.pending() == [("register", "missing_birth:things", 1)]


@pytest.mark.usefixtures("unborn")
def test_rejected_units_are_proposed_again_only_when_asked_for(site, cleanup):
    site.run(f"plans reject {cleanup.newest()} --by ops --reason no")
    site.sql("INSERT INTO things VALUES (6, 'B')")
    cleanup.scan()
    assert cleanup.states(cleanup.newest()) == {"6": "planned"}
    assert site.json("plans propose missing_birth:things --action register --by dev")["count"] == 4


@pytest.mark.usefixtures("unborn")
def test_requests_that_make_no_sense_change_nothing(site, cleanup):
    plan = cleanup.apply()
    log = site.sql("TABLE stocktake.audit_log")
    for act in (plans.approve, plans.reject):
        with pytest.raises(Refused, match="is applied"):
            cleanup.do(act, plan, "ops")
    assert "Choose register" in site.run("plans propose missing_birth:things --action quarantine --by x", 2).stderr
    assert "no plan 99" in site.run("plans undo 99 --by ops", 2).stderr
    for rewrite in (
        "UPDATE stocktake.audit_log SET actor = ''",
        "DELETE FROM stocktake.audit_log",
        "TRUNCATE stocktake.audit_log",
    ):
        with pytest.raises(psycopg.IntegrityError):
            site.sql(rewrite)
    assert site.sql("TABLE stocktake.audit_log") == log


def test_onboarding_follows_the_catalogs_style_and_is_undone(site, cleanup):
    counted(
        site,
        "100, 100",
        f"catalog.where = \"status = 'active'\"\n{BIRTHS}[coverage]\n[registry.CAT-009]\nbirths = false",
    )
    site.sql("""
        ALTER TABLE catalog ADD status text DEFAULT 'draft'; UPDATE catalog SET status = 'active';
        CREATE TABLE births AS SELECT 'old' code, 'New' tbl; CREATE TABLE "New" (code text);
        INSERT INTO "New" VALUES ('old'), ('n1')""")
    cleanup.scan()
    plan = cleanup.apply()
    assert site.sql("SELECT * FROM catalog ORDER BY code")[1] == ("CAT-010", "Directus:New", 2, 2, "active")
    assert (site.scan().findings, site.value("SELECT count(*) FROM births")) == ([], 2)
    site.sql('DELETE FROM "New"')
    cleanup.undo(plan)
    assert (site.value("SELECT count(*) FROM catalog"), site.column("SELECT code FROM births")) == (1, ["old"])


def test_without_a_catalog_onboarding_shows_the_toml(site, cleanup):
    site.sql('CREATE TABLE "My Table" ()')
    site.configure("[coverage]")
    [finding] = cleanup.scan().findings
    assert ('[registry."My Table"]' in finding.next_action, cleanup.pending()) == (True, [])


def test_the_sites_sql_mends_relations_and_one_failure_spares_the_rest(site, cleanup):
    site.sql("""
        CREATE TABLE authors (id int PRIMARY KEY CHECK (id < 9)); CREATE TABLE posts (id int PRIMARY KEY, author int);
        INSERT INTO posts VALUES (1, 7), (2, 7), (3, 9), (4, 8)""")
    mend = "INSERT INTO authors SELECT author FROM posts WHERE id = %(unit)s AND %(unit)s LIKE '%'"
    site.configure(f'registry.posts.relations = [{{ column = "author", to = "authors.id", register = "{mend}" }}]')
    cleanup.scan()
    plan = cleanup.apply()
    assert (cleanup.status(plan), cleanup.states(plan)) == (
        "failed",
        {"1": "done", "2": "skipped", "3": "failed", "4": "done"},
    )
    assert "cannot undo" in site.run(f"plans undo {plan} --by ops", 2).stderr


def test_a_missing_file_is_scanned_for_once_more_and_gets_no_plan(site, cleanup):
    site.docs(["a", "gone"], ["a"])
    cleanup.scan()
    assert site.column("SELECT cause FROM stocktake.scans ORDER BY id") == [None, "recheck"]
    with pytest.raises(Refused, match="never removed"):
        cleanup.propose("phantom:docs", "recount")
