"""Starts a program on the unruly site, and the faults that only this site has."""

from tests.faults.recovery import come_to_rest, let_time_pass
from tests.faults.unruly import operator
from tests.faults.world import IMPATIENT

_DOOMED = """
SELECT unit FROM stocktake.plans JOIN stocktake.plan_units ON plan_id = id
WHERE action = 'quarantine' AND status = 'approved' ORDER BY unit
"""


def _inject(strike, words, faults):
    with strike.afterwards:
        let_time_pass(strike.world)
        strike.inject(f"{words} {IMPATIENT}", faults)
        come_to_rest(strike.world)
    come_to_rest(strike.world)
    strike.world.audit.check()


def _make_work(world, work, dice):
    application = world.application
    for _ in range(3):
        if work == "restore":
            application.damage(dice, rot=dice.random() < 0.5)
        else:
            application.new_file(dice)
    application.churn(dice)
    operator.order_repairs(world, dice, ["restore" if work == "restore" else "quarantine"])


def strike_scan(strike, faults):
    strike.world.application.churn(strike.dice)
    _inject(strike, "scan --deep --format json", faults)
    strike.world.clean_up(strike.dice)


def strike_plan(strike, faults):
    _make_work(strike.world, strike.moment.work, strike.dice)
    _inject(strike, "worker --drain --concurrency 1", faults)
    operator.purge(strike.world)
    if len(strike.world.application.damaged) > 8:
        strike.world.settle()


def strike_purge(strike, faults):
    _make_work(strike.world, "quarantine", strike.dice)
    operator.drain(strike.world)
    _inject(strike, operator.PURGE, faults)


def strike_with_a_dump_at_hand(strike, faults):
    """The site goes on for a while after the dump that `restore_old_dump` will load."""
    world = strike.world
    world.settle()
    world.old_dump = world.application.dump()
    for _ in range(strike.dice.randint(1, 3)):
        world.application.churn(strike.dice)
    _inject(strike, "scan --format json", faults)


def restore_old_dump(strike):
    """The operator cleans up by the old dump's word. Only then is the mistake seen, and the right database put back."""
    world = strike.world
    present = world.application.dump()
    world.application.restore(world.old_dump)
    strike.afterwards.callback(world.application.restore, present)
    strike.afterwards.callback(world.clean_up, strike.dice)
    strike.hit("restore_old_dump")


def mention(strike):
    """A draft, a page or a new tenant comes to name a file that an approved plan has yet to move."""
    world = strike.world
    in_place, _ = world.volume.survey()
    doomed = [path for path in world.store.column(_DOOMED) if path in world.application.leftovers & in_place.keys()]
    if doomed:
        world.application.contested.add(path := strike.dice.choice(doomed))
        # A new column would have to wait for the locks of the program that is being held.
        world.application.name_elsewhere(path, strike.dice, ways=("draft", "page", "tenant"))
        strike.hit("mention")


def rot(strike):
    strike.world.application.damage(strike.dice, rot=True)
    strike.hit("rot")
