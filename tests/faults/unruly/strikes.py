"""Starts a program on the unruly site, and the faults that only this site has."""

from tests.faults.recovery import come_to_rest, let_time_pass
from tests.faults.unruly import operator
from tests.faults.world import IMPATIENT

_ACTIONS = {"restore": "restore", "write": "remove_rows"}
_UNITS_IN_A_PLAN = 3
_DOOMED = """
SELECT unit FROM stocktake.plans JOIN stocktake.plan_units ON plan_id = id
WHERE action = %s AND status = 'approved' ORDER BY unit
"""


def _inject(strike, words, faults):
    with strike.afterwards:
        let_time_pass(strike.world)
        strike.inject(f"{words} {IMPATIENT}", faults)
        come_to_rest(strike.world)
    come_to_rest(strike.world)
    strike.world.audit.check()


def _make_work(world, work, dice):
    application, action = world.application, _ACTIONS.get(work, "quarantine")
    if len(application.seen & application.docs) < 2 * _UNITS_IN_A_PLAN:
        operator.scan(world)
    for _ in range(_UNITS_IN_A_PLAN):
        if action == "restore":
            application.damage(dice, rot=dice.random() < 0.5)
        elif action == "remove_rows":
            application.add_media(dice)
        else:
            application.delete_doc(dice)
    if action == "remove_rows":
        application.use_media(application.add_media(dice), dice)
    application.churn(dice)
    operator.order_repairs(world, [action])


def strike_scan(strike, faults):
    strike.world.application.churn(strike.dice)
    _inject(strike, "scan --deep --format json", faults)
    strike.world.clean_up()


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
    operator.scan(world)
    _inject(strike, "scan --format json", faults)


def restore_old_dump(strike):
    """The operator cleans up by the old dump's word. Only then is the mistake seen, and the right database put back."""
    world = strike.world
    present = world.application.dump()

    def put_right():
        world.application.restore(present)
        world.application.seen.clear()  # the scans of the old dump have told Stocktake otherwise
        world.runs_on_an_old_dump = False

    world.application.restore(world.old_dump)
    world.runs_on_an_old_dump = True
    strike.afterwards.callback(put_right)
    strike.afterwards.callback(world.clean_up)
    strike.hit("restore_old_dump")


def mention(strike):
    """A draft, a page or a new tenant comes to name a file that an approved plan has yet to move."""
    world = strike.world
    in_place, _ = world.volume.survey()
    doomed = [
        path
        for path in world.store.column(_DOOMED, "quarantine")
        if path in world.application.leftovers & in_place.keys()
    ]
    if doomed:
        world.application.contested.add(path := strike.dice.choice(doomed))
        world.application.contested_dates[path] = world.volume.date(path)
        # A new column would have to wait for the locks of the program that is being held.
        world.application.name_elsewhere(path, strike.dice, ways=("draft", "page", "tenant"))
        strike.hit("mention")


def use_row(strike):
    """A page or a foreign key comes to use a row after the plan to remove it was approved."""
    application, doomed = strike.world.application, strike.world.store.column(_DOOMED, "remove_rows")
    unused = application.media.keys() - application.media_in_use
    if paths := sorted(path for path in unused if str(application.media[path]) in doomed):
        application.use_media(strike.dice.choice(paths), strike.dice)
        strike.hit("use_row")


def rot(strike):
    strike.world.application.damage(strike.dice, rot=True)
    strike.hit("rot")
