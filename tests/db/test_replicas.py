"""Standbys that cancel queries, and logical subscribers, on real servers."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from stocktake.core.config.settings import ScanSettings
from stocktake.core.config.urls import Urls
from stocktake.core.errors import Refused, Unreadable
from stocktake.db.reader import Reader
from stocktake.db.replica import require_primary_of
from stocktake.demo.cluster import empty_cluster, private_cluster
from tests.support.jobs import Cleanup
from tests.support.site import DOCS, DOCS_CONFIG, found, registry, wait_until

pytestmark = pytest.mark.slow


def test_a_query_that_a_standby_cancels_is_run_again(new_site):
    with private_cluster() as primary, empty_cluster() as standby:
        site = new_site(primary)
        site.docs(["a"], ["a"], "registry.docs.where = 'pg_sleep((SELECT seconds FROM pause)) IS NOT NULL'")
        site.sql("CREATE TABLE pause AS SELECT 600 AS seconds")
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "-c", "fast", "--no-sync")
        standby.configure({"max_standby_streaming_delay": "0"})
        standby.start()
        replica = type(site)(standby, site.database, site.folder)
        with ThreadPoolExecutor(1) as threads:
            checking = threads.submit(replica.check)
            wait_until(lambda: replica.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
            site.sql("LOCK pause; UPDATE pause SET seconds = 0")
            assert found(checking.result()) == {}
            assert registry(checking.result(), "docs")["actual"] == 1
        assert "conflict with recovery" in (standby.folder / "log").read_text()


@pytest.fixture
def subscribed(new_site):
    """A publisher, and a subscriber that is read by a role without special rights."""
    quick = {"wal_level": "logical", "wal_retrieve_retry_interval": "50ms", "wal_writer_delay": "10ms"}
    with private_cluster(**quick) as cluster:
        publisher, subscriber = new_site(cluster), new_site(cluster)
        publisher.sql(f"{DOCS} INSERT INTO docs (path) VALUES ('a'); CREATE PUBLICATION everything FOR TABLE docs")
        publisher.sql("SELECT pg_create_logical_replication_slot('copy', 'pgoutput')")
        subscriber.docs([], ["a"], f"scan.replica_wait = '60s'\n{DOCS_CONFIG}")
        subscriber.sql(
            f"CREATE SUBSCRIPTION copy CONNECTION '{publisher.url}' PUBLICATION everything WITH (create_slot = false)"
        )
        subscriber.read_as("GRANT SELECT ON docs TO {role}")
        assert found(subscriber.check()) == {}
        subscriber.configure(f"scan.replica_wait = '0.5s'\n{DOCS_CONFIG}")
        subscriber.files("up/b")
        yield publisher, subscriber


def complaint(subscriber):
    [finding] = subscriber.check().findings
    assert finding.coalesce_key == "unverifiable:watched-database"
    return finding.summary


def test_a_subscriber_that_is_blocked_failing_or_disabled_accuses_no_file(subscribed):
    publisher, subscriber = subscribed
    with subscriber.connect() as holder:
        holder.execute("LOCK docs IN SHARE MODE; ALTER TABLE docs ADD CHECK (path <> 'b')")
        publisher.sql("INSERT INTO docs (path) VALUES ('b')")
        wait_until(lambda: subscriber.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        assert "subscription copy is behind: it waits for a lock" in complaint(subscriber)
    assert "subscription copy is " in complaint(subscriber)
    subscriber.sql("ALTER SUBSCRIPTION copy DISABLE")
    assert "subscription copy is disabled" in complaint(subscriber)

    subscriber.sql("ALTER TABLE docs DROP CONSTRAINT docs_path_check; ALTER SUBSCRIPTION copy ENABLE")
    subscriber.configure(f"scan.replica_wait = '60s'\n{DOCS_CONFIG}")
    assert found(subscriber.check()) == {}


def test_a_store_on_the_publishers_server_shows_a_stall_at_once(subscribed):
    publisher, subscriber = subscribed
    sender = publisher.value("SELECT active_pid FROM pg_replication_slots WHERE slot_name = 'copy'")
    os.kill(sender, signal.SIGSTOP)
    try:
        publisher.sql("INSERT INTO docs (path) VALUES ('b')")
        assert "subscription copy is behind by" in complaint(subscriber)
    finally:
        os.kill(sender, signal.SIGCONT)


@pytest.mark.parametrize(("busy", "error"), [(False, Unreadable), (True, Refused)])
def test_a_clone_of_the_primary_is_told_from_the_primary(new_site, busy, error):
    with private_cluster() as primary, empty_cluster() as standby, empty_cluster() as clone:
        for copy, options in ((standby, ["-R"]), (clone, [])):
            copy.run("pg_basebackup", "-d", primary.url(), "-D", copy.data, "-c", "fast", "--no-sync", *options)
            copy.configure({})
            copy.start()
        real, copied, watched = (
            Urls.from_environment({"STOCKTAKE_DATABASE_URL": each.url()}).watched for each in (primary, clone, standby)
        )
        with Reader(watched, ScanSettings()) as reader:
            if busy:  # the primary uses the same transaction ids as the clone is about to
                new_site(primary).sql(
                    "DO $$ BEGIN FOR n IN 1..99 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
                )
            with pytest.raises(error, match="a copy of the"):
                require_primary_of(reader, copied, timedelta(seconds=60 if busy else 0.2))
            require_primary_of(reader, real, timedelta(seconds=60))


def test_an_unlogged_table_that_a_standby_cannot_read_is_left_to_the_primary(new_site):
    with private_cluster() as primary, empty_cluster() as standby:
        site = new_site(primary)
        site.docs(["a.pdf"], ["a.pdf", "cached.pdf", "stray.pdf"], f"scan.grace = '0s'\n{DOCS_CONFIG}")
        site.sql("CREATE UNLOGGED TABLE cache AS SELECT 'cached.pdf' AS body")
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "-c", "fast", "--no-sync")
        standby.configure({})
        standby.start()
        site.env = {"STOCKTAKE_STORE_URL": site.url, "STOCKTAKE_CLEANUP_URL": site.url}
        site.env["STOCKTAKE_DATABASE_URL"] = standby.url(site.database)
        cleanup = Cleanup(site)
        assert "public.cache (it is unlogged" in str(registry(cleanup.scan(), "docs")["details"])
        cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "**"), allow_large=True)
        assert sorted(path.name for path in (site.folder / "up").glob("*.pdf")) == ["a.pdf", "cached.pdf"]
