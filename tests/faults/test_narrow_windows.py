"""Faults in windows so narrow that only a long run would find them by chance."""

from dataclasses import replace

import pytest

from tests.faults import moments as at
from tests.faults.adoption import strike_migration
from tests.faults.model import STRAY
from tests.faults.outages import cut, remount, unmount
from tests.faults.run import play
from tests.faults.schedule import Card, Lane
from tests.faults.servers import PGBOUNCER
from tests.faults.setups import SETUPS
from tests.faults.strike import strike_scanner, strike_worker

pytestmark = pytest.mark.slow


def survives(setup, strike, faults, *moments):
    cards = [Card(1, strike, faults, (moment,)) for moment in moments]
    outcome = play(Lane(1, 1, next(each for each in SETUPS if each.name == setup), cards))
    assert outcome.failure is None, outcome.failure


def first_step(moment, counts):
    return replace(moment, span=1, counts=counts)


def test_the_site_crashes_once_another_server_holds_the_id_of_its_open_transaction():
    def crash_the_site(strike):
        site = strike.world.site
        site.close()
        site.cluster.stop("immediate")
        site.cluster.start()
        for _ in range(5):  # other work takes whichever ids the server has forgotten
            site.rows("SELECT pg_current_xact_id()")
        strike.hit("crash")

    survives("apart", strike_worker, (crash_the_site,), first_step(at.WRITING, b"COMMIT"))


@pytest.mark.parametrize("counts", [b"", rb'"docs"'], ids=["before it looks", "after it has looked"])
def test_a_volume_without_a_marker_goes_away_under_a_half_done_quarantine(counts):
    survives("plain", strike_worker, (unmount,), first_step(at.RESUMING, counts))


def test_a_volume_drops_out_and_comes_back_within_one_listing():
    def with_strays_everywhere(strike, faults):
        strike.world.application.damage(STRAY, 12)
        strike_scanner(strike, faults)

    survives("plain", with_strays_everywhere, (unmount, remount), *[at.LISTING] * 6)


@pytest.mark.skipif(not PGBOUNCER, reason="NOT RUN: PgBouncer is not installed")
def test_an_index_build_is_interrupted_behind_a_pooler():
    survives("pooled", strike_migration, (cut,), at.INDEXING)
