"""Which faults land where. The seed alone decides."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.faults import moments as at
from tests.faults.adoption import break_index, strike_migration
from tests.faults.bucket import HAS_CEPH
from tests.faults.outages import (
    crash,
    cut,
    fill_disk,
    kill,
    kill_job,
    kill_pooler,
    refuse_delivery,
    remount,
    restart,
    stall,
    terminate,
    unmount,
)
from tests.faults.servers import PGBOUNCER
from tests.faults.setups import SETUPS, Setup
from tests.faults.strike import strike_resident_worker, strike_scanner, strike_worker
from tests.faults.traffic import alter, claim, delete, overtake, pause_replica, reload, rewrite, upload
from tests.faults.unruly import strikes as unruly
from tests.faults.volume import may_mount

_MOST_FAULTS_IN_A_LANE = 125


@dataclass(frozen=True)
class Card:
    """Faults that meet one process, one after the other, within one of `moments`."""

    weight: int
    strike: Callable
    faults: tuple[Callable, ...]
    moments: tuple[at.Moment, ...]
    needs: str | None = None  # a property of the setup

    @property
    def size(self):
        return sum(fault is not remount for fault in self.faults)

    def fits(self, setup):
        is_for_its_site = setup.unruly == (self.strike.__module__ == unruly.__name__)
        has_what_it_needs = not self.needs or getattr(setup, self.needs)
        return is_for_its_site and has_what_it_needs and (fill_disk not in self.faults or may_mount())


_SCAN = (at.OPENING, at.SURVEYING, at.READING, at.READING, at.RECORDING, at.RECORDING, at.COMMITTING)
_READ = (at.SURVEYING, at.READING, at.READING, at.READING, at.LISTING)
_PLAN = (at.PLANNING, at.WRITING, at.WRITING, at.MOVING, at.RESTORING)
_WORK = (*_PLAN, at.RESUMING, at.RESCANNING, at.ATTENDING, at.QUEUEING, at.FINISHING)
_FILES = (at.INTENDING, at.MOVING)

DECK = (
    Card(16, strike_scanner, (kill,), _SCAN),
    Card(10, strike_scanner, (cut,), _SCAN),
    Card(4, strike_scanner, (terminate,), _SCAN),
    Card(4, strike_scanner, (restart,), _SCAN),
    Card(4, strike_scanner, (crash,), _SCAN),
    Card(4, strike_scanner, (upload, delete), _READ),
    Card(8, strike_scanner, (rewrite,), _READ),
    Card(8, strike_scanner, (reload,), _READ),
    Card(8, strike_scanner, (alter,), _READ),
    Card(5, strike_scanner, (unmount,), _READ),
    Card(3, strike_scanner, (overtake,), (at.READ,)),
    Card(12, strike_scanner, (pause_replica,), (at.OPENING, *_READ), "replica"),
    Card(6, strike_scanner, (kill_pooler,), _SCAN, "pooled"),
    Card(10, strike_worker, (kill,), _PLAN),
    Card(3, strike_worker, (kill,), (at.DELIVERING,)),
    Card(2, strike_worker, (kill_job,), _PLAN),
    Card(1, strike_worker, (stall,), (at.PLANNING, at.WRITING, at.MOVING)),
    Card(1, strike_worker, (refuse_delivery,), (at.DELIVERING,)),
    Card(3, strike_worker, (fill_disk,), (at.INTENDING, at.INTENDING, at.RESTORING)),
    Card(3, strike_worker, (claim, kill), _FILES),
    Card(2, strike_resident_worker, (crash,), _PLAN),
    Card(4, strike_migration, (kill,), (at.MIGRATING,), "adopted"),
    Card(4, strike_migration, (break_index,), (at.INDEXING,), "adopted"),
    Card(4, unruly.strike_plan, (kill,), (at.COPYING,), "folder"),
    Card(4, unruly.strike_plan, (kill,), (at.COPYING,), "bucket"),
    Card(2, unruly.strike_plan, (fill_disk,), (at.FETCHING, at.COPYING), "folder"),
    Card(5, unruly.strike_plan, (unruly.mention, kill), _FILES),
    Card(3, unruly.strike_plan, (kill,), (at.WRITING,)),
    Card(3, unruly.strike_plan, (unruly.use_row,), (at.STARTING_A_WRITE,)),
    Card(3, unruly.strike_purge, (kill,), (at.SEARCHING, at.PURGING)),
    Card(2, unruly.strike_scan, (unruly.rot,), (at.SURVEYING, at.READING)),
    Card(2, unruly.strike_with_a_dump_at_hand, (unruly.restore_old_dump,), (at.STARTING,), "folder"),
)
# More ways to combine the same faults, for runs that are long enough.
_MORE = (
    Card(3, strike_scanner, (unmount, remount), (at.READING, at.LISTING)),
    Card(3, strike_scanner, (delete, upload, reload), _READ),
    Card(12, strike_scanner, (upload, delete, kill), _READ),
    Card(8, strike_scanner, (delete, alter, cut), _READ),
    Card(8, strike_scanner, (upload, rewrite, delete, terminate), _READ),
    Card(6, strike_scanner, (upload, delete, unmount, kill), _READ),
    Card(6, strike_worker, (upload, claim, delete, kill), _FILES),
    Card(4, strike_worker, (delete, upload, cut), (at.PLANNING, at.RESCANNING)),
    Card(4, strike_worker, (kill,), _WORK),
    Card(5, strike_worker, (cut,), _WORK),
    Card(1, strike_worker, (terminate,), _WORK),
    Card(1, strike_worker, (restart,), _WORK),
    Card(4, strike_worker, (crash,), (at.WRITING, at.WRITING, *_WORK)),
    Card(3, strike_worker, (unmount,), (at.PLANNING, at.RESUMING, at.RESTORING, *_FILES)),
    Card(1, strike_worker, (claim, unmount), _FILES),
    Card(1, strike_worker, (upload, claim), _FILES),
    Card(1, strike_worker, (delete, reload), (at.PLANNING, at.RESCANNING)),
    Card(1, strike_worker, (upload, rewrite), (at.PLANNING, at.RESCANNING)),
    Card(1, strike_worker, (alter,), (at.PLANNING, at.MOVING)),
    Card(2, strike_worker, (kill_pooler,), _WORK, "pooled"),
    Card(1, strike_resident_worker, (cut,), _WORK),
    Card(2, strike_migration, (cut,), (at.MIGRATING, at.INDEXING), "adopted"),
    Card(4, unruly.strike_plan, (unruly.mention,), (at.PLANNING, *_FILES)),
    Card(4, unruly.strike_plan, (kill,), (at.PLANNING, at.MOVING, at.FETCHING)),
    Card(3, unruly.strike_plan, (cut,), (at.PLANNING, at.MOVING, at.COPYING, at.WRITING)),
    Card(2, unruly.strike_plan, (crash,), (at.MOVING, at.COPYING, at.WRITING)),
    Card(2, unruly.strike_plan, (unruly.rot, kill_job), (at.COPYING,)),
    Card(2, unruly.strike_plan, (unmount,), (at.MOVING, at.COPYING), "folder"),
    Card(2, unruly.strike_purge, (cut,), (at.SEARCHING, at.PURGING)),
    Card(1, unruly.strike_purge, (unmount,), (at.SEARCHING, at.PURGING), "folder"),
    Card(2, unruly.strike_scan, (kill,), _SCAN),
    Card(10, unruly.strike_plan, (unruly.mention, unruly.rot, unruly.mention, kill), (at.PLANNING, *_FILES)),
    Card(6, unruly.strike_plan, (unruly.rot, unruly.mention, cut), (at.PLANNING, *_FILES)),
    Card(4, unruly.strike_purge, (unruly.rot, kill), (at.SEARCHING, at.PURGING)),
)


@dataclass
class Lane:
    """A share of the run, with servers of its own."""

    seed: int
    number: int
    setup: Setup
    cards: list[Card] = field(default_factory=list)


def lanes(seed, faults):
    """Every card of the deck once, then cards by weight until there are at least `faults` faults."""
    dice = random.Random(seed)
    setups = [setup for setup in SETUPS if (PGBOUNCER or not setup.pooled) and (HAS_CEPH or not setup.bucket)]
    lap = [setup for turn in range(max(each.lanes for each in setups)) for setup in setups if turn < setup.lanes]
    count = max(math.ceil(faults / _MOST_FAULTS_IN_A_LANE), len(setups))
    dealt = [Lane(seed, number, setup) for number, setup in zip(range(1, count + 1), itertools.cycle(lap))]
    for card in DECK:
        if fitting := [lane for lane in dealt if card.fits(lane.setup)]:
            min(dice.sample(fitting, len(fitting)), key=lambda lane: len(lane.cards)).cards.append(card)
    remaining = faults - sum(card.size for lane in dealt for card in lane.cards)
    for lane in itertools.cycle(dealt):
        if remaining <= 0:
            break
        fitting = [card for card in DECK + _MORE if card.fits(lane.setup)]
        lane.cards += dice.choices(fitting, [card.weight for card in fitting])
        remaining -= lane.cards[-1].size
    for lane in dealt:
        dice.shuffle(lane.cards)
    return dealt
