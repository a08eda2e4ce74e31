"""The person at the command line, who approves whatever Stocktake proposes, without looking."""

import json

from tests.faults.model import DANGLING, DRIFT, MISCOUNTED, PHANTOM, STRAY, UNBORN
from tests.faults.recovery import come_to_rest, scan_in_peace, settle
from tests.faults.violations import Broken, require

QUARANTINE = (STRAY, "quarantine")
WRITES = (
    (STRAY, "register"),
    (UNBORN, "register"),
    (DANGLING, "register"),
    (MISCOUNTED, "recount"),
    (DRIFT, "recount"),
    (PHANTOM, "remove_rows"),
)

_UNITS = "SELECT unit FROM stocktake.plan_units WHERE plan_id = %s"
_UNDOABLE = """
SELECT id FROM stocktake.plans
WHERE action = 'quarantine' AND status <> 'approved' AND undo_by IS NULL AND NOT unconfirmed
  AND EXISTS (SELECT FROM stocktake.plan_units WHERE plan_id = id AND state = 'done')
ORDER BY id
"""
_REFUSED = 2


def _command(world, words):
    process = world.run(f"plans {words} --by operator --format json")
    require(process.exit_code in (0, _REFUSED), Broken.NO_RECOVERY, f"`plans {words}` says: {process.errors}")
    return None if process.exit_code else json.loads(process.output)


def order_repair(world, key, action, dice):
    """Break some units and approve a plan for them. One may then mend itself, and must be left alone."""
    world.application.damage(key, dice.randint(3, 8))
    scan_in_peace(world)
    everything = "--match **" if action == "quarantine" else ""  # most of these strays never had a row
    if not (plan := _command(world, f"propose {key} --action {action} {everything}")):
        return  # the last plan for this issue is still unfinished, so the worker has work anyway
    units = sorted(world.store.column(_UNITS, plan["id"]))
    _command(world, f"approve {plan['id']} --allow-large")
    world.model.approved |= {(key, action, unit) for unit in units}
    if dice.random() < 0.5:
        world.application.heal(key, [dice.choice(units)], dice)
    come_to_rest(world)


def order_undo(world, most=1):
    plans = world.store.column(_UNDOABLE)[:most]
    for plan in plans:
        require(_command(world, f"undo {plan}"), Broken.LOST_FILE, f"plan {plan} cannot be undone")
        world.model.returning |= world.model.quarantined.intersection(world.store.column(_UNITS, plan))
    return bool(plans)


def restore_everything(world):
    """The last proof that no file is lost."""
    if order_undo(world, most=None):
        settle(world)
    require(not world.model.quarantined, Broken.LOST_FILE, f"no undo restores {sorted(world.model.quarantined)}")
