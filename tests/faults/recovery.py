"""What happens between faults: the processes end, the audits run, and now and then everything catches up."""

from contextlib import contextmanager

from tests.faults.processes import wait_for
from tests.faults.violations import Broken, require

_BUSY = """
SELECT count(*) FROM pg_stat_activity
WHERE backend_type = 'client backend' AND application_name <> 'faults' AND state <> 'idle'
"""
_STREAMING = """
SELECT pg_last_wal_replay_lsn() >= %s AND EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')
"""
# Stands in for waiting: a silent worker is given up after 15 seconds, and a retry comes after 5 or more.
_AGE = """
UPDATE stocktake.procrastinate_workers SET last_heartbeat = now() - interval '1 hour' WHERE id IN (
    SELECT id FROM stocktake.procrastinate_workers
    WHERE NOT %s OR id < (SELECT max(id) FROM stocktake.procrastinate_workers) FOR NO KEY UPDATE SKIP LOCKED);
UPDATE stocktake.procrastinate_jobs SET scheduled_at = now() WHERE id IN (
    SELECT id FROM stocktake.procrastinate_jobs
    WHERE status = 'todo' AND scheduled_at > now() FOR NO KEY UPDATE SKIP LOCKED)
"""
_JOBS = """
SELECT j.id, j.status::text, subject, last_error
FROM stocktake.procrastinate_jobs j JOIN stocktake.job_details ON job_id = j.id WHERE j.status::text = ANY (%s)
"""
_WAITING_PLANS = "SELECT id, outcome FROM stocktake.plans WHERE status = 'approved' OR undo_by IS NOT NULL"
_GIVEN_UP = """
SELECT id, outcome FROM stocktake.plans
WHERE status = 'failed' OR (status = 'undone' AND id IN (SELECT plan_id FROM stocktake.plan_units WHERE state = 'done'))
"""
_MOST_PASSES = 6


def let_time_pass(world, *, spare_newest_worker=False):
    world.store.rows(_AGE, spare_newest_worker)


def jobs(world, *statuses):
    return world.store.rows(_JOBS, list(statuses or ("todo", "doing")))


def come_to_rest(world):
    world.launcher.reap()
    wait_for(lambda: world.relay.is_idle, "the children of Stocktake's processes to end")
    for database in world.databases:
        wait_for(lambda database=database: not database.value(_BUSY), "Stocktake's sessions to end")
    if world.replica:
        written = world.site.value("SELECT pg_current_wal_flush_lsn()::text")
        wait_for(lambda: world.replica.value(_STREAMING, written), "the replica")
    if world.pooler:
        wait_for(world.pooler.answers, "PgBouncer")


@contextmanager
def audited(world):
    """A window of the model. Every process that starts in it ends in it, and all that they did is then judged."""
    world.model.begin_window()
    yield
    come_to_rest(world)
    world.effects.absorb()
    world.issues.absorb()


def scan_in_peace(world):
    with audited(world):
        scan = world.run("scan --format json")
    require(scan.exit_code in (0, 1), Broken.NO_RECOVERY, f"a scan exits {scan.exit_code}: {scan.errors}{scan.output}")
    world.issues.check_open()


def drain_in_peace(world):
    with audited(world):
        let_time_pass(world)
        worker = world.run("worker --drain --concurrency 1")
    require(worker.exit_code == 0, Broken.NO_RECOVERY, f"a worker exits {worker.exit_code}: {worker.errors}")


def settle(world):
    """With no more faults, scans and workers alone must finish everything, and end at exactly the truth."""
    for _ in range(_MOST_PASSES):
        scan_in_peace(world)
        if not jobs(world):
            break
        drain_in_peace(world)
    # A scheduled scan gets few retries by design: the next one takes its place.
    dead = [job for job in jobs(world, "failed") if not job[2].startswith("scan")]
    stuck = jobs(world) + dead + world.store.rows(_WAITING_PLANS)
    require(not stuck, Broken.NO_RECOVERY, f"unfinished: {stuck}")
    world.effects.check_records()
    failed = world.store.rows(_GIVEN_UP)
    require(not failed, Broken.NO_RECOVERY, f"plans were given up over a fault that passed: {failed}")
    world.issues.check_delivered()
    world.model.contested.clear()
    world.model.returning.clear()
