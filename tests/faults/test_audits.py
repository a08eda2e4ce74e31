"""The audits can fail: each test does to a sound installation what a wrong Stocktake would, and sees it caught."""

from random import Random

import pytest

from tests.faults import person
from tests.faults.adoption import TheirTables, migrate_in_peace
from tests.faults.model import PHANTOM, STRAY, UNBORN
from tests.faults.recovery import audited, scan_in_peace, settle
from tests.faults.setups import PLAIN, SETUPS
from tests.faults.traffic import check_lagging_scan
from tests.faults.violations import Broken, caught
from tests.faults.volume import QUARANTINE
from tests.faults.world import open_world

pytestmark = pytest.mark.slow
COUNT_AGAIN = "UPDATE stocktake.system_issues SET occurrence_count = occurrence_count + 1 WHERE status = 'open'"


@pytest.fixture
def world():
    """A scanned site with two phantoms."""
    with open_world(PLAIN) as world:
        migrate_in_peace(world)
        world.install_witness()
        world.application.damage(PHANTOM, 2)
        scan_in_peace(world)
        yield world


def as_stocktake(world, statements):
    with audited(world):
        world.site.rows(f"SET session_replication_role = origin; {statements}")
        world.site.close()


def repaired(world, key, action):
    person.order_repair(world, key, action, Random(1))
    settle(world)


WRONG_WRITES = {
    "resolving what holds": (Broken.FALSE_RESOLUTION, "UPDATE stocktake.system_issues SET status = 'resolved'"),
    "deleting an issue": (Broken.LOST_ISSUE, "DELETE FROM stocktake.system_issues"),
    "dropping a unit": (
        Broken.LOST_ISSUE,
        f"DELETE FROM stocktake.issue_units WHERE unit = (SELECT max(id)::text FROM docs); {COUNT_AGAIN}",
    ),
    "naming a sound row": (
        Broken.FALSE_FINDING,
        f"INSERT INTO stocktake.issue_units SELECT id, '1' FROM stocktake.findings; {COUNT_AGAIN}",
    ),
    "filing an issue twice": (
        Broken.REPEATED_ISSUE,
        """DROP INDEX stocktake.one_issue_per_key;
           INSERT INTO stocktake.system_issues (title, status, source, coalesce_key)
           SELECT title, status, source, coalesce_key FROM stocktake.system_issues""",
    ),
    "losing an event": (Broken.LOST_EVENT, "DELETE FROM stocktake.event_outbox"),
    "emitting twice": (
        Broken.FALSE_EVENT,
        """INSERT INTO stocktake.event_outbox (event_type, payload)
           SELECT event_type, payload FROM stocktake.event_outbox""",
    ),
    "repairing a sound row": (Broken.FALSE_EFFECT, "UPDATE owners SET item_count = 0"),
    "removing a phantom's row unasked": (Broken.FALSE_EFFECT, "DELETE FROM docs WHERE id = (SELECT max(id) FROM docs)"),
}


@pytest.mark.parametrize(("broken", "statements"), WRONG_WRITES.values(), ids=WRONG_WRITES)
def test_a_wrong_write(world, broken, statements):
    with caught(broken):
        as_stocktake(world, statements)


def test_a_fault_that_no_scan_reports(world):
    world.model.files.add("unseen.bin")
    with caught(Broken.LOST_ISSUE):
        world.issues.check_open()


def test_an_event_that_is_never_delivered(world):
    world.store.rows("DELETE FROM stocktake.procrastinate_jobs WHERE task_name = 'webhook'")
    with caught(Broken.LOST_EVENT):
        settle(world)


def test_a_job_that_dies(world):
    world.store.rows("UPDATE stocktake.procrastinate_jobs SET status = 'failed'")
    with caught(Broken.NO_RECOVERY):
        settle(world)


def test_a_traceback(world):
    world.run("status")
    max((world.folder / "logs").glob("*.err")).write_text("Traceback (most recent call last):")
    with caught(Broken.INTERNAL_ERROR):
        world.launcher.reap()


def test_a_repair_that_nobody_approved(world):
    world.application.damage(UNBORN, 1)
    with caught(Broken.FALSE_EFFECT):
        as_stocktake(world, "INSERT INTO births (entity_code) SELECT code FROM items ORDER BY id DESC LIMIT 1")


def test_a_repair_that_is_repeated_or_misrecorded(world):
    repaired(world, UNBORN, "register")
    as_stocktake(world, "SELECT note_call()")
    with caught(Broken.EFFECT_TWICE):
        world.effects.check_records()
    world.store.rows("UPDATE stocktake.plan_units SET state = 'skipped'")
    with caught(Broken.FALSE_RECORD):
        world.effects.check_records()
    with caught(Broken.EFFECT_TWICE):
        as_stocktake(world, "INSERT INTO births (entity_code) SELECT new ->> 'entity_code' FROM effects WHERE id = 2")


def test_quarantining_a_file_that_a_row_refers_to(world):
    path = world.model.docs[1]
    world.model.approved.add((STRAY, "quarantine", path))
    (kept := world.volume.files / QUARANTINE / "1-token" / path).parent.mkdir(parents=True)
    (world.volume.files / path).rename(kept)
    with caught(Broken.FALSE_EFFECT):
        world.effects.absorb()


def test_a_quarantined_file_that_is_forgotten_damaged_or_gone(world):
    repaired(world, *person.QUARANTINE)
    world.store.rows("UPDATE stocktake.plan_units SET state = 'skipped'")
    with caught(Broken.LOST_FILE):
        world.effects.check_records()
    with caught(Broken.LOST_FILE):
        person.restore_everything(world)
    kept = next((world.volume.files / QUARANTINE).rglob("*.bin"))
    for lose in (lambda: kept.write_bytes(b"half"), kept.unlink):
        lose()
        with caught(Broken.LOST_FILE):
            world.effects.absorb()


def test_a_scan_that_reports_no_lag_or_resolves(world):
    with caught(Broken.HIDDEN_LAG):
        check_lagging_scan(world)
    world.application.heal(PHANTOM, sorted(world.model.faults()[PHANTOM]), Random(1))
    with caught(Broken.FALSE_RESOLUTION):
        check_lagging_scan(world)


def test_a_migration_that_harms_the_sites_tables():
    with open_world(next(setup for setup in SETUPS if setup.adopted)) as world:
        tables = TheirTables(world)
        with caught(Broken.REPEATED_ISSUE):
            tables.check_index()
        with caught(Broken.HARMED_TABLE), tables.being_written():
            world.store.rows("ALTER TABLE event_outbox ADD CHECK (lane = 'ours') NOT VALID")
        world.store.rows("UPDATE system_issues SET status = 'resolved' WHERE id = 1")
        with caught(Broken.HARMED_TABLE):
            tables.check_rows()
