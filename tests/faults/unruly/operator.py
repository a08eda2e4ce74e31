"""The operator who approves every plan unread, and purges at once."""

import json

from tests.faults.recovery import come_to_rest, jobs, let_time_pass
from tests.faults.violations import Broken, require

PURGE = "plans purge --older-than 0s --replaced --yes --by operator"
_REPAIRS = {"stray_file": "quarantine", "phantom": "restore", "corrupt_file": "restore", "unused_row": "remove_rows"}
_UNITS = "SELECT unit FROM stocktake.plan_units WHERE plan_id = %s"
_PENDING = "SELECT id, action FROM stocktake.plans WHERE status = 'pending' ORDER BY id"
_STILL_HOLD_FILES = """
SELECT DISTINCT id FROM stocktake.plans JOIN stocktake.plan_units ON plan_id = id
WHERE action = 'quarantine' AND state = 'done' AND status IN ('applied', 'failed')
"""
_UNFINISHED = "SELECT id, outcome FROM stocktake.plans WHERE status = 'approved' OR undo_by IS NOT NULL"
_OUTAGES = "SELECT scope FROM stocktake.findings WHERE holds AND condition = 'unverifiable'"
_REFUSED = 2
_MOST_PASSES = 6


def _run(world, words, *exit_codes):
    process = world.run(words)
    require(process.exit_code in (0, *exit_codes), Broken.NO_RECOVERY, f"`{words}`: {process.errors}{process.output}")
    return process


def scan(world):
    findings = json.loads(_run(world, "scan --deep --format json", 1).output)["findings"]
    if not world.runs_on_an_old_dump:
        world.application.was_scanned()
    return findings


def order_repairs(world, actions=("quarantine", "restore")):
    """Scan, ask for a plan for whatever was found, and approve all that is pending, with any flag that is asked for."""
    for finding in scan(world):
        if (action := _REPAIRS.get(finding["condition"])) in actions:
            # No code uses a row of the library that the database does not name, so the operator can name them all.
            named = "--match **" if action == "remove_rows" else ""
            _run(world, f"plans propose {finding['coalesce_key']} --action {action} {named} --by operator", _REFUSED)
    for plan, action in world.store.rows(_PENDING):
        if "--allow-large" in _run(world, f"plans approve {plan} --by operator", _REFUSED).errors:
            world.tally["plans approved with --allow-large"] += 1
            if world.runs_on_an_old_dump and action == "quarantine":
                world.audit.forfeited.update(world.store.column(_UNITS, plan))
            _run(world, f"plans approve {plan} --allow-large --by operator", _REFUSED)
    come_to_rest(world)


def drain(world):
    let_time_pass(world)
    _run(world, "worker --drain --concurrency 1")
    come_to_rest(world)
    world.audit.check()


def purge(world):
    _run(world, PURGE)
    come_to_rest(world)
    world.audit.check()


def finish_all_plans(world):
    """A purge keeps a file that has come to be named, and says to undo its plan.

    After an outage, plans wait for a scan to see that it is over, and a worker that only drains starts none.
    """
    if world.store.rows(_OUTAGES):
        _run(world, "scan --format json", 1)
    for _ in range(_MOST_PASSES):
        drain(world)
        purge(world)
        for plan in world.store.column(_STILL_HOLD_FILES):
            world.application.seen.difference_update(world.store.column(_UNITS, plan))  # a person has put them back
            _run(world, f"plans undo {plan} --by operator")
        if not jobs(world):
            break
    stuck = jobs(world) + world.store.rows(_UNFINISHED)
    require(not stuck, Broken.NO_RECOVERY, f"unfinished: {stuck}")


def settle(world):
    """Files are restored first, because none is abandoned while a new row lacks its file."""
    finish_all_plans(world)
    for action in ("restore", "quarantine"):
        order_repairs(world, [action])
        finish_all_plans(world)
    world.audit.check_at_rest()
    world.audit.check_cleaned_up()
