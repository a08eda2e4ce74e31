"""Faults that are only a live site at work: writes and schema changes in the middle of a scan or a plan."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.faults.model import KEYS, PHANTOM, STRAY, UNBORN
from tests.faults.processes import wait_for
from tests.faults.violations import Broken, require
from tests.faults.world import IMPATIENT

_TABLES = ("docs", "docs", "items", "births", "owners", "shelves", "tags", "catalog")
_NEEDED_COLUMNS = (("docs", "path"), ("items", "shelf_id"), ("births", "entity_code"), ("items", "owner_id"))
_BLOCKED = "SELECT cardinality(pg_blocking_pids(%s)) > 0"
_SOMEONE_WAITS = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"


def upload(strike):
    for _ in range(3):
        strike.world.application.upload()
    strike.hit("upload")


def delete(strike):
    for _ in range(3):
        strike.world.application.delete(strike.dice)
    strike.hit("delete")


def claim(strike):
    """A row comes to refer to a file that the plan is about to move."""
    world, model = strike.world, strike.world.model
    world.effects.absorb()
    spoken_for = {unit for key, action, unit in model.approved if (key, action) == (STRAY, "register")}
    doomed = [
        path for path in sorted(model.faults()[STRAY] - spoken_for) if (STRAY, "quarantine", path) in model.approved
    ]
    if doomed := [path for path in doomed if path not in model.returning]:
        model.contested.add(path := strike.dice.choice(doomed))
        world.application.add_row(path)
        model.changed()
        strike.hit("claim")


def rewrite(strike):
    ways = ("ALTER TABLE {0} ALTER filler TYPE bigint USING filler + 1", "CLUSTER {0} USING {0}_pkey")
    _change_table(strike, "rewrite", strike.dice.choice(ways))


def reload(strike):
    copy = "LOCK {0}; CREATE TEMP TABLE kept ON COMMIT DROP AS TABLE {0}"
    _change_table(strike, "reload", copy + "; TRUNCATE {0}; INSERT INTO {0} TABLE kept")


def alter(strike):
    # A plan that finds its column gone is right to fail, so only a scan meets that.
    if strike.step.program == "worker" or strike.dice.random() < 0.6:
        _change_table(strike, "alter", "ALTER TABLE {0} DROP filler, ADD filler int DEFAULT 7")
        return
    table, column = strike.dice.choice(_NEEDED_COLUMNS)
    if _change_table(strike, "alter", f"ALTER TABLE {table} RENAME {column} TO renamed"):
        strike.afterwards.callback(strike.world.site.rows, f"ALTER TABLE {table} RENAME renamed TO {column}")


def _change_table(strike, kind, statements):
    """The change takes its lock, or queues for it, while the program is held. It commits once that has run into it."""
    site, locked = strike.world.site, threading.Event()
    statements = statements.format(strike.dice.choice(_TABLES))
    strike.story.append(statements)

    def change(connection):
        connection.execute(statements)
        locked.set()
        for _ in range(20):
            if connection.execute(_SOMEONE_WAITS).fetchone()[0]:
                break
            connection.execute("SELECT pg_sleep(0.004)")
        connection.commit()

    with site.connect() as connection, ThreadPoolExecutor(1) as background:
        pid, changing = connection.info.backend_pid, background.submit(change, connection)
        wait_for(lambda: locked.is_set() or changing.done() or site.value(_BLOCKED, pid), "the table's lock")
        strike.release()
        try:
            changing.result()
        except psycopg.errors.DeadlockDetected:
            return False
    strike.hit(kind)
    return True


def overtake(strike):
    """A scan has read, and is slow to record. The site changes, and a newer scan records first."""
    world = strike.world
    world.application.churn(strike.dice)
    world.application.damage(strike.dice.choice(KEYS), 1)
    newer = world.run("scan --format json")
    strike.release()
    strike.process.wait()
    if newer.exit_code == 1:
        world.issues.absorb()
        world.issues.check_open()
        strike.hit("overtake")


def pause_replica(strike):
    """The primary moves on. A scan that then starts must resolve nothing, though it could see that files are back."""
    world = strike.world
    world.replica.rows("SELECT pg_wal_replay_pause()")
    strike.afterwards.callback(world.replica.rows, "SELECT pg_wal_replay_resume()")
    wait_for(lambda: world.replica.value("SELECT pg_get_wal_replay_pause_state() = 'paused'"), "the pause")
    world.application.upload()
    world.application.delete(strike.dice)
    world.application.damage(UNBORN, 1)
    for key in (PHANTOM, STRAY):
        world.application.heal(key, sorted(world.model.faults()[key]), strike.dice)
    strike.release()
    strike.process.wait()
    world.issues.absorb()
    check_lagging_scan(world)
    strike.hit("pause_replica")


def check_lagging_scan(world):
    before = world.issues.resolutions
    scan = world.run(f"scan --format json {IMPATIENT}")
    world.issues.absorb()
    require(
        world.issues.resolutions == before, Broken.FALSE_RESOLUTION, "a scan of a lagging replica resolved an issue"
    )
    said = scan.output + scan.errors
    require(scan.exit_code == 3 and "lags by" in said, Broken.HIDDEN_LAG, f"exit {scan.exit_code}: {said[:500]}")
