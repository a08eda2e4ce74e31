import psycopg
import pytest

from stocktake.cleanup import plans
from stocktake.store.issues.decisions import archive, unarchive
from stocktake.store.retention import prune

OPENED, CHANGED = "issue_opened", "count_integrity.changed"


def grow_old(site, days, outbox="stocktake.event_outbox"):
    site.sql(f"""
        SET session_replication_role = replica;
        UPDATE stocktake.events SET created_at = created_at - interval '{days} days';
        UPDATE {outbox} SET created_at = created_at - interval '{days} days';
        UPDATE stocktake.plans SET proposed_at = proposed_at - interval '{days} days';
        UPDATE stocktake.audit_log SET at = at - interval '{days} days'""")
    with site.store() as store:
        prune(store)


def keep_changing(site, cleanup, config=""):
    site.sql("CREATE TABLE t AS SELECT 1 id; CREATE TABLE c AS SELECT 'T' code, 't' source_location, 1 record_count")
    site.configure(f"catalog.table = 'c'\n{config}")
    site.run("migrate")
    for _ in range(4):
        site.sql("UPDATE c SET record_count = record_count + 1")
        cleanup.scan()


def events(site, table="stocktake.events"):
    return site.column(f"SELECT event_type FROM {table} ORDER BY id")


def test_churn_goes_and_decisions_stay(site, cleanup):
    keep_changing(site, cleanup)
    rejected = cleanup.do(plans.reject, cleanup.newest(), "ops").id
    asked_for = cleanup.propose("phantom:T", "recount")
    cleanup.do(archive, "phantom:T", reason="known", by="ops")
    cleanup.do(unarchive, "phantom:T", by="ops")
    applied = cleanup.apply(asked_for)
    grow_old(site, 13)
    assert len(cleanup.do(plans.list_plans)) == 5
    grow_old(site, 2)
    assert [plan.id for plan in cleanup.do(plans.list_plans)] == [applied, rejected]
    assert events(site) == [OPENED, CHANGED, "issue_archived", OPENED, "issue_resolved"]
    grow_old(site, 90)
    assert (
        events(site) == events(site, "stocktake.event_outbox") == [CHANGED, "issue_archived", OPENED, "issue_resolved"]
    )
    cleanup.undo(applied)
    assert site.value("SELECT record_count FROM c") == 5


def test_an_adopted_outbox_is_never_pruned_and_an_open_issue_keeps_its_last_events(site, cleanup):
    site.sql("CREATE TABLE outbox (id serial, event_type text, payload jsonb, created_at timestamptz DEFAULT now())")
    keep_changing(site, cleanup, "store.outbox = 'outbox'")
    grow_old(site, 100, "outbox")
    assert events(site) == [OPENED, CHANGED]
    assert events(site, "outbox") == [OPENED, CHANGED, CHANGED, CHANGED]


def test_an_event_stays_until_it_is_delivered(site, cleanup):
    keep_changing(site, cleanup)
    site.sql("INSERT INTO stocktake.subscribers (kind, name) VALUES ('webhook', 'app')")
    for _ in range(2):
        site.sql("UPDATE c SET record_count = record_count + 1")
        site.scan()
    grow_old(site, 100)
    assert events(site) == [OPENED, CHANGED, CHANGED]


@pytest.mark.parametrize("table", ["audit_log", "plans"])
def test_the_database_refuses_to_forget_a_decision(site, cleanup, table):
    keep_changing(site, cleanup)
    cleanup.do(plans.reject, cleanup.newest(), "ops")
    with pytest.raises(psycopg.IntegrityError):
        site.sql(f"DELETE FROM stocktake.{table}")
