"""Real workers, killed and starved at the worst moments."""

from datetime import timedelta

import pytest

from stocktake.demo.cluster import private_cluster
from tests.support.jobs import Cleanup
from tests.support.site import DOCS_CONFIG, wait_until
from tests.support.timing import wait_for_a_blocked_session

pytestmark = pytest.mark.slow

FORGET_DEAD_WORKERS = "UPDATE stocktake.procrastinate_workers SET last_heartbeat = now() - interval '1h'"
REGISTER = DOCS_CONFIG.replace(" }", ", grace = '0s', register = 'INSERT INTO effects VALUES (%(unit)s)' }")


def kill(process):
    process.kill()
    process.communicate()


@pytest.mark.parametrize("moment", ["NOT DEFERRABLE", "INITIALLY DEFERRED"], ids=["before intent", "during commit"])
def test_a_worker_killed_mid_plan_neither_repeats_nor_loses_an_effect(site, new_site, moment):
    # The effect does not mend the finding, so only the record of intent can keep it from being repeated.
    site.docs(["a"], ["a", "x", "y"], f"scan.lock_timeout = '1m'\ncleanup.call.register = 'prepare'\n{REGISTER}")
    site.sql(f"""
        CREATE TABLE effects (unit text);
        CREATE TABLE calls (at timestamptz);
        CREATE FUNCTION prepare() RETURNS void LANGUAGE sql AS 'INSERT INTO calls VALUES (now())';
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON effects {moment} FOR EACH ROW EXECUTE FUNCTION gate()""")
    cleanup = Cleanup(site)
    cleanup.store_site = store = new_site()
    site.env["STOCKTAKE_STORE_URL"] = store.url
    cleanup.scan()
    plan = cleanup.approve()
    with site.connect() as gatekeeper:
        gatekeeper.execute("SELECT pg_advisory_xact_lock(1)")
        worker = site.start("worker --drain")
        wait_for_a_blocked_session(site)
        kill(worker)
    assert set(cleanup.states(plan).values()) == {"started" if "DEFERRED" in moment else "planned"}
    store.sql(FORGET_DEAD_WORKERS)
    site.run("worker --drain")
    assert (site.column("SELECT unit FROM effects ORDER BY 1"), site.value("SELECT count(*) FROM calls")) == (
        ["x", "y"],
        1,
    )
    assert cleanup.status(plan) == "applied"


def test_a_worker_killed_mid_delivery_loses_no_event(site, receiver):
    site.docs(["a"], ["a", "x"], receiver.webhook(site) + DOCS_CONFIG)
    site.scan()
    receiver.gate.clear()
    worker = site.start("worker --drain")
    wait_until(lambda: receiver.requests)
    kill(worker)
    receiver.gate.set()
    site.run("worker --drain")  # waits until the dead worker's silence is long enough
    assert (len(receiver.ids), len(set(receiver.ids))) == (2, 1)


def test_a_job_that_hangs_or_kills_its_worker_ends_up_dead(site, receiver):
    site.docs(["a"], ["a", "x"], receiver.webhook(site) + DOCS_CONFIG)
    site.scan()
    site.sql("DELETE FROM stocktake.procrastinate_jobs WHERE task_name = 'workflow'")
    receiver.gate.clear()
    site.run("worker --drain --job-timeout 1s --retry-for 0")
    assert "did not finish within 1 second" in site.json("events dead")[0]["last_error"]
    site.run("events retry --all")
    receiver.requests.clear()
    worker = site.start("worker --drain")
    wait_until(lambda: receiver.requests)
    kill(worker)
    site.sql(FORGET_DEAD_WORKERS)
    site.run("worker --drain --retry-for 0")
    assert "its worker stopped" in site.json("events dead")[0]["last_error"]


def test_four_workers_run_a_due_scan_once_and_deliver_each_event_once(site, receiver):
    site.sql("".join(f"CREATE TABLE t{number} ();" for number in range(20)))
    site.configure(f"{receiver.webhook(site)}[coverage]")
    workers = [site.start("worker") for _ in range(4)]
    wait_until(lambda: len(receiver.requests) >= 20, 120)
    wait_until(lambda: site.value("SELECT count(*) FROM stocktake.procrastinate_workers") == 4)
    wait_until(lambda: site.value("SELECT bool_and(status = 'succeeded') FROM stocktake.procrastinate_jobs"))
    for worker in workers:
        worker.terminate()
    assert ["Traceback" in worker.communicate()[1] or worker.returncode for worker in workers] == [0] * 4
    assert (site.value("SELECT count(*) FROM stocktake.scans"), len(receiver.ids), len(set(receiver.ids))) == (
        1,
        20,
        20,
    )


def test_each_registry_is_scanned_at_its_own_pace(site):
    site.sql("CREATE TABLE slow (); CREATE TABLE quick ()")
    site.configure("scan.every = '1s'\nregistry = { slow.every = '1h', quick = {}, all.children = ['slow', 'quick'] }")
    site.run("migrate")
    site.start("worker")
    scanned = "SELECT scanned_at FROM stocktake.registries WHERE code = %s"
    first = wait_until(lambda: next(iter(site.column(scanned, ["slow"])), None))
    wait_until(lambda: (site.value(scanned, ["quick"]) or first) > first + timedelta(seconds=3))
    assert site.value(scanned, ["slow"]) == site.value(scanned, ["all"]) == first


def test_a_worker_survives_a_restart_and_a_dropped_column(new_site):
    with private_cluster() as cluster:
        site = new_site(cluster)
        site.docs(["a"], ["a"], f"scan.every = '1s'\n{DOCS_CONFIG}\nregistry.other.table = 'docs'")
        site.scan()
        worker = site.start("worker")
        wait_until(lambda: site.value("SELECT count(*) FROM stocktake.scans") >= 2)
        cluster.stop()
        assert "keeps trying" in next(line for line in worker.stderr if "keeps trying" in line or "Traceback" in line)
        cluster.start()
        site.sql("ALTER TABLE docs DROP path")
        surface = "SELECT verification_status FROM stocktake.registry_status ORDER BY code"
        wait_until(lambda: site.column(surface) == ["unverified", "verified"])
        worker.terminate()
        assert ("Traceback" in worker.communicate()[1], worker.returncode) == (False, 0)


def test_a_worker_stops_when_its_database_is_no_longer_the_stores(site, new_site):
    site.docs(["a"], ["a"], f"scan.every = '1s'\n{DOCS_CONFIG}")
    site.env["STOCKTAKE_STORE_URL"] = (store := new_site()).url
    site.scan()
    worker = site.start("worker")
    wait_until(lambda: store.value("SELECT count(*) FROM stocktake.scans") >= 2)
    store.sql("UPDATE stocktake.bindings SET database_name = 'another'")
    assert "--rebind" in worker.communicate()[1]
    assert worker.returncode == 2


def test_a_second_signal_cancels_the_running_query(site):
    site.configure("check.slow.sql = 'SELECT 1 FROM pg_sleep(500)'")
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    worker = site.start("worker")
    wait_until(lambda: site.value(sleeping))
    worker.terminate()
    assert any("Stopping" in line for line in worker.stderr)
    worker.terminate()
    assert "Stopping at once" in worker.communicate()[1]
    wait_until(lambda: not site.value(sleeping))
