"""The short form of the fault run: every kind of fault, once."""

import pytest

from tests.faults.run import play
from tests.faults.schedule import DECK, lanes
from tests.faults.summary import not_run

SEED = 1
LANES = lanes(SEED, faults=0)


@pytest.mark.slow
@pytest.mark.parametrize("lane", LANES, ids=lambda lane: lane.setup.name)
def test_every_invariant_holds(lane):
    outcome = play(lane)
    assert outcome.failure is None, outcome.failure
    assert outcome.faults.total() >= sum(card.size for card in lane.cards)


@pytest.mark.parametrize("kind", sorted({fault.__name__ for card in DECK for fault in card.faults}))
def test_the_run_holds_every_kind_of_fault(kind):
    if reason := not_run().get(kind):
        pytest.skip(f"NOT RUN: {reason}")
    assert kind in {fault.__name__ for lane in LANES for card in lane.cards for fault in card.faults}


def test_the_seed_decides_the_schedule():
    assert lanes(7, 1000) == lanes(7, 1000)
    assert [lane.cards for lane in lanes(7, 1000)] != [lane.cards for lane in lanes(8, 1000)]
    assert sum(card.size for lane in lanes(7, 1000) for card in lane.cards) >= 1000
