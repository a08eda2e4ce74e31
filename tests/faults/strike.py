"""Starts one program, and injects faults into it at chosen steps."""

import signal
from contextlib import ExitStack

from tests.faults import person
from tests.faults.model import PHANTOM, UNBORN
from tests.faults.moments import MOVING
from tests.faults.outages import kill
from tests.faults.processes import wait_for
from tests.faults.recovery import audited, jobs, let_time_pass, scan_in_peace, settle
from tests.faults.traffic import claim
from tests.faults.tripwire import Aim
from tests.faults.violations import Broken, require
from tests.faults.world import IMPATIENT


class Strike:
    """What a fault is given. It is called while `step` is held, and says `hit()` only if it took effect."""

    def __init__(self, world, moment, dice):
        self.world, self.moment, self.dice = world, moment, dice
        self.afterwards = ExitStack()  # unwound when the program has ended
        self.aim, self.hits, self.story = Aim(moment), [], []
        self.process = self.step = self._where = None

    def hit(self, kind):
        self.hits.append((kind, self._where))

    def release(self):
        self.world.tripwire.release()

    def inject(self, words, faults):
        """Start the program, and stop it once for each fault. It is released when the last one returns."""
        tripwire, aim = self.world.tripwire, self.aim
        positions = sorted(self.dice.randrange(self.moment.span) for _ in faults)
        for fault, position in zip(faults, positions, strict=True):
            if not self.step or not (aim.ended or position == aim.position):
                aim.position = position
                tripwire.release(aim)
                self.process = self.process or self.world.launcher.start(self.moment.actor.partition(".")[0], words)
                wait_for(lambda: tripwire.wait(0.03) or self._has_passed(), self.moment.name, pause=0)
                self.step = tripwire.held
            where = self.moment.at_the_end if aim.ended else self.moment.name
            if not (self.step and where and self.process.alive):
                break
            self._where = where
            self.story.append(f"{fault.__name__} at step {position}: {self.step}")
            fault(self)
        self.release()

    def _has_passed(self):
        stays = self.process.words[0] == "worker" and "--drain" not in self.process.words
        return not self.process.alive or (stays and "Scanned" in self.process.errors and not jobs(self.world))


def strike_scanner(strike, faults):
    world = strike.world
    world.application.churn(strike.dice)
    with audited(world), strike.afterwards:
        strike.inject(f"scan --format json {IMPATIENT}", faults)
        world.launcher.reap()


def strike_worker(strike, faults):
    world = strike.world
    _make_work(world, strike.moment.work, strike.dice)
    with audited(world), strike.afterwards:
        let_time_pass(world)
        # `claim` surveys the folder, which a second job could be changing with a step that has already passed.
        concurrency = 1 if claim in faults else strike.dice.choice([1, 1, 1, 2])
        strike.inject(f"worker --drain --concurrency {concurrency} {IMPATIENT}", faults)
        world.launcher.reap()


def strike_resident_worker(strike, faults):
    """A worker that stays, and runs the scheduled scan. It must get over the fault without being restarted."""
    world = strike.world
    _make_work(world, strike.moment.work, strike.dice)
    with audited(world):
        world.store.rows("UPDATE stocktake.schedules SET due_at = now()")
        let_time_pass(world)
        with strike.afterwards:
            strike.inject("worker --concurrency 1", faults)
        wait_for(lambda: _has_caught_up(world, strike.process), "the worker to catch up", pause=0.1)
        strike.process.send(signal.SIGTERM)
        require(
            strike.process.wait() == 0, Broken.NO_RECOVERY, f"the worker did not stop well: {strike.process.errors}"
        )


def _has_caught_up(world, worker):
    require(worker.alive, Broken.NO_RECOVERY, f"the worker gave up: {worker.errors}")
    let_time_pass(world, spare_newest_worker=True)
    return not jobs(world)


def _make_work(world, work, dice):
    if work == "event":
        world.application.damage(PHANTOM, 1)
        world.application.damage(UNBORN, 1)
        scan_in_peace(world)
    elif work == "half-done":
        strike_worker(Strike(world, MOVING, dice), [kill])
    elif work == "undo":
        if not person.order_undo(world):
            person.order_repair(world, *person.QUARANTINE, dice)
            settle(world)
            person.order_undo(world)
    else:
        choices = {"quarantine": [person.QUARANTINE], "write": person.WRITES}
        person.order_repair(world, *dice.choice(choices.get(work, [person.QUARANTINE] * 3 + [*person.WRITES])), dice)
