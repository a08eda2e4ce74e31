from concurrent.futures import ThreadPoolExecutor

import pytest

from stocktake.demo.cluster import empty_cluster, private_cluster
from tests.support.site import DOCS_CONFIG, found, wait_until
from tests.support.timing import wait_for_a_blocked_session


@pytest.mark.parametrize(
    "where",
    [
        "true); COMMIT; DELETE FROM docs; SELECT (1",
        "wipe()",
        "set_config('transaction_read_only', 'off', true) = 'off' AND wipe()",
    ],
)
def test_configured_sql_cannot_write(site, where):
    site.docs(["a"], ["a"], f'registry.docs.where = "{where}"')
    site.sql("CREATE FUNCTION wipe() RETURNS bool LANGUAGE sql AS 'DELETE FROM docs RETURNING true'")
    assert found(site.check()) == {"unverifiable:docs": 1}
    assert site.value("SELECT count(*) FROM docs") == 1


def test_configured_sql_may_hold_percent_signs_braces_and_comments(site):
    where = "docs.path LIKE 'a%' OR path = ANY ('{b}') -- %(unit)s"
    site.docs(["a", "b", "excluded"], ["a"], f'registry.docs.where = "{where}"\n{DOCS_CONFIG}')
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_a_held_lock_is_unverifiable_and_spares_other_tables(site):
    site.docs(["a"], [], "scan.lock_timeout = '50ms'\n[registry.docs]\n[registry.other]")
    site.sql("CREATE TABLE other ()")
    with site.connect() as holder:
        holder.execute("LOCK docs")
        report = site.check()
    assert "lock_timeout" in report.findings[0].summary
    assert [result.verification_status for result in report.registries] == ["unverified", "verified"]


def test_an_expired_statement_is_unverifiable(site):
    site.docs(["a"], [], "scan.statement_timeout = '1s'\nregistry.docs.where = 'pg_sleep(60) IS NULL'")
    assert "statement_timeout" in site.check().findings[0].summary


@pytest.mark.parametrize(
    "rewrite", ["TRUNCATE docs; INSERT INTO docs (path) VALUES ('a')", "ALTER TABLE docs ALTER id TYPE bigint"]
)
def test_a_table_that_is_being_rewritten_does_not_look_empty(site, rewrite):
    site.docs(["a"], ["a"], f"scan.lock_timeout = '1m'\n{DOCS_CONFIG}")
    with site.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute(rewrite)
        checking = pool.submit(site.check)
        wait_for_a_blocked_session(site)
        writer.commit()
        assert (found(checking.result()), checking.result().registries[0].figures.rows) == ({}, 1)


@pytest.mark.parametrize(
    ("grants", "cause"),
    [
        ("", "permission denied"),
        ("GRANT SELECT ON docs TO {role}; REVOKE USAGE ON SCHEMA public FROM PUBLIC", "permission denied"),
        ("GRANT SELECT ON docs TO {role}; ALTER TABLE docs ENABLE ROW LEVEL SECURITY", "BYPASSRLS"),
    ],
)
def test_what_the_role_cannot_see_is_never_missing(site, grants, cause):
    site.docs(["a"], ["a"])
    site.read_as(grants)
    [finding] = site.check().findings
    assert (finding.coalesce_key, cause in finding.summary) == ("unverifiable:docs", True)


def test_a_lagging_replica_resolves_nothing_and_reports_its_lag(new_site):
    with private_cluster() as primary, empty_cluster() as standby:
        site = new_site(primary)
        site.docs(["a"], ["a", "b"], f"scan.replica_wait = '30s'\n{DOCS_CONFIG}")
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "-c", "fast", "--no-sync")
        standby.configure({})
        standby.start()
        replica = type(site)(standby, site.database, site.folder)
        site.env = {"STOCKTAKE_DATABASE_URL": replica.url, "STOCKTAKE_STORE_URL": site.url}
        assert found(site.scan()) == {"stray_file:docs": ["b"]}

        replica.sql("SELECT pg_wal_replay_pause()")
        wait_until(lambda: replica.value("SELECT pg_get_wal_replay_pause_state()") == "paused")
        site.sql("INSERT INTO docs (path) VALUES ('b')")
        site.configure(f"scan.replica_wait = '0.1s'\n{DOCS_CONFIG}")
        [finding] = site.scan().findings
        assert (finding.coalesce_key, "lags by" in finding.summary) == ("unverifiable:watched-database", True)
        assert site.column("SELECT status FROM stocktake.system_issues") == ["open", "open"]

        replica.sql("SELECT pg_wal_replay_resume()")
        site.configure(f"scan.replica_wait = '30s'\n{DOCS_CONFIG}")
        assert found(site.scan()) == {}
        assert site.column("SELECT status FROM stocktake.system_issues") == ["resolved", "resolved"]


def test_a_table_that_is_dropped_during_a_scan_is_judged_by_a_new_survey(site):
    site.docs(["a"], ["a"], "scan.lock_timeout = '1m'\n[registry.docs]")
    with site.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("DROP TABLE docs")
        checking = pool.submit(site.check)
        wait_for_a_blocked_session(site)
        writer.commit()
        assert found(checking.result()) == {"missing_table:docs": ["docs"]}


def test_a_table_that_only_a_where_names_does_not_look_empty_either(site):
    site.docs(["a"], ["a"], "scan.lock_timeout = '1m'\nregistry.docs.where = 'id IN (TABLE allowed)'")
    site.sql("CREATE TABLE allowed AS SELECT 1")
    with site.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("TRUNCATE allowed; INSERT INTO allowed VALUES (1)")
        checking = pool.submit(site.check)
        wait_for_a_blocked_session(site)
        writer.commit()
        assert checking.result().registries[0].figures.rows == 1
