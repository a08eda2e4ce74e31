"""A store, and each of its plans, serves one database."""

import pytest

from stocktake.cleanup import plans
from stocktake.core.errors import Refused
from stocktake.demo.cluster import empty_cluster, private_cluster
from stocktake.store.binding import WrongDatabase
from stocktake.store.migrate import rebind_store
from tests.support.jobs import Cleanup
from tests.support.site import DOCS_CONFIG, Site

CONFIG = DOCS_CONFIG.replace(" }", ", grace = '0s' }")


@pytest.fixture
def copy_of(new_site):
    """Makes a site whose database is a copy of another's, and which has the same folder."""

    def make(original):
        copy = new_site()
        copy.folder = original.folder
        admin = Site(original.cluster, "postgres", None)
        admin.sql(f"DROP DATABASE {copy.database}")
        admin.sql(f"CREATE DATABASE {copy.database} TEMPLATE {original.database}")
        return copy

    return make


def with_a_plan(site, cleanup):
    site.docs(["a"], ["a", "x"], CONFIG)
    cleanup.scan()
    return cleanup.propose("stray_file:docs", "quarantine", "**")


def keep_the_store_apart(site, cleanup, store):
    cleanup.store_site, site.env["STOCKTAKE_STORE_URL"] = store, store.url


@pytest.mark.parametrize("apart", [True, False], ids=["store in its own database", "store in production"])
def test_staging_cannot_use_productions_store(site, cleanup, new_site, copy_of, apart):
    keep_the_store_apart(site, cleanup, new_site() if apart else site)
    plan = cleanup.approve(with_a_plan(site, cleanup))
    staging = copy_of(site)
    staging.sql("INSERT INTO docs (path) VALUES ('x')")
    staging.env["STOCKTAKE_STORE_URL"] = cleanup.store_site.url
    with pytest.raises(WrongDatabase, match="--rebind"):
        staging.scan()
    assert "--rebind" in staging.run("worker --drain", 2).stderr
    with pytest.raises(WrongDatabase):
        Cleanup(staging).resume(plan)
    assert cleanup.issues() == {"stray_file:docs": "open"}
    assert cleanup.status(plan) == "approved"


def test_rebinding_supersedes_unfinished_plans_and_shuts_out_the_former_database(site, cleanup, new_site, copy_of):
    keep_the_store_apart(site, cleanup, store := new_site())
    plan = cleanup.approve(with_a_plan(site, cleanup))
    successor = copy_of(site)
    successor.env["STOCKTAKE_STORE_URL"] = store.url
    assert "needs --by" in successor.run("migrate --rebind", 2).stderr
    assert f"unfinished plans {plan}" in successor.run("migrate --rebind --by ops").stdout
    successor.scan()
    assert cleanup.status(plan) == "superseded"
    assert store.column("SELECT bound_by FROM stocktake.bindings ORDER BY id") == ["stocktake", "ops"]
    with pytest.raises(WrongDatabase):
        site.scan()


def test_a_copy_of_site_and_store_scans_on_and_applies_no_plan_of_the_original(site, cleanup, copy_of):
    plan = cleanup.approve(with_a_plan(site, cleanup))
    copied = Cleanup(copy_of(site))
    copied.drain()
    copied.scan()
    assert copied.status(plan) == "superseded"
    assert (site.folder / "up/x").exists()


def test_a_copy_undoes_no_plan_of_the_original(site, cleanup, copy_of):
    plan = cleanup.apply(with_a_plan(site, cleanup))
    cleanup.do(plans.request_undo, plan, "ops")
    copied = Cleanup(copy_of(site))
    copied.drain()
    rebind_store(copied.site.config(), "ops")
    with pytest.raises(Refused, match=f"made for the database '{site.database}'"):
        copied.undo(plan)
    assert not (site.folder / "up/x").exists()


def test_after_a_major_upgrade_a_person_can_take_the_finished_plans_along(site, cleanup):
    plan = cleanup.apply(with_a_plan(site, cleanup))
    site.sql("UPDATE stocktake.bindings SET system_identifier = '1', store_identifier = '1'")
    site.sql("UPDATE stocktake.plans SET system_identifier = '1'")
    cleanup.scan()
    with pytest.raises(Refused, match="--rebind"):
        cleanup.undo(plan)
    rebind_store(site.config(), "ops")
    cleanup.undo(plan)
    assert (site.folder / "up/x").exists()


def test_a_role_that_may_not_read_the_system_identifier_goes_by_the_name(site, cleanup):
    plan = with_a_plan(site, cleanup)
    site.sql("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    site.read_as("GRANT SELECT ON docs TO {role}")
    assert cleanup.status(cleanup.apply(plan)) == "applied"
    assert site.value("SELECT count(*) FROM stocktake.bindings") == 1


def test_a_cleanup_url_that_leads_to_a_copy_changes_nothing(site, cleanup, copy_of):
    plan = with_a_plan(site, cleanup)
    site.env["STOCKTAKE_CLEANUP_URL"] = copy_of(site).url
    assert "STOCKTAKE_CLEANUP_URL" in cleanup.do(plans.find_plan, cleanup.apply(plan)).outcome
    assert (site.folder / "up/x").exists()


@pytest.mark.slow
def test_a_standby_is_the_same_database_and_a_promoted_one_is_a_copy(new_site):
    with private_cluster() as primary, empty_cluster() as other:
        site = new_site(primary)
        cleanup = Cleanup(site)
        plan = with_a_plan(site, cleanup)
        other.run("pg_basebackup", "-d", primary.url(), "-D", other.data, "-R", "-c", "fast", "--no-sync")
        other.configure({})
        other.start()
        site.env = {"STOCKTAKE_STORE_URL": site.url, "STOCKTAKE_CLEANUP_URL": site.url}
        site.env["STOCKTAKE_DATABASE_URL"] = other.url(site.database)
        assert cleanup.status(cleanup.apply(plan)) == "applied"
        other.run("pg_ctl", "promote", "-D", other.data)
        site.env = {"STOCKTAKE_DATABASE_URL": site.url, "STOCKTAKE_CLEANUP_URL": other.url(site.database)}
        with pytest.raises(Refused, match="on another server"):
            cleanup.undo(plan)


def test_nothing_is_removed_on_the_word_of_a_subscriber(site, cleanup):
    plan = with_a_plan(site, cleanup)
    site.sql("""CREATE SUBSCRIPTION feed CONNECTION 'dbname=unused' PUBLICATION everything
                WITH (connect = false, slot_name = NONE)""")
    try:
        with pytest.raises(Refused, match="logical subscriber"):
            cleanup.propose("stray_file:docs", "quarantine", "**")
        site.configure(f"scan.replica_wait = '0s'\n{CONFIG}")
        assert "logical subscriber" in cleanup.do(plans.find_plan, cleanup.apply(plan)).outcome
    finally:
        site.sql("DROP SUBSCRIPTION feed")
    assert (site.folder / "up/x").exists()


def test_what_the_former_databases_rows_had_is_no_evidence_after_a_rebind(site, cleanup, new_site, copy_of):
    keep_the_store_apart(site, cleanup, store := new_site())
    site.docs(["a", "b"], ["a", "b"], CONFIG)
    site.scan()
    successor = copy_of(site)
    successor.sql("DELETE FROM docs WHERE path = 'b'")
    successor.env["STOCKTAKE_STORE_URL"] = store.url
    rebind_store(successor.config(), "ops")
    [stray] = successor.scan().findings
    assert [(group["abandoned"], group["unexplained"]) for group in stray.evidence["groups"]] == [(0, 1)]
