from functools import partial

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.execute import advance
from stocktake.cleanup.journal import Journal
from stocktake.cleanup.propose import propose


class Cleanup:
    """The workflow's steps, taken in this process."""

    def __init__(self, site):
        self._site = site

    def propose(self, key, action):
        self._site.scan()
        with self._site.store() as store:
            return propose(store, key, action, "dev")

    def apply(self, plan, **options):
        return self._advance(plan, partial(plans.approve, **options))

    def undo(self, plan):
        return self._advance(plan, plans.request_undo)

    def resume(self, plan):
        return self._advance(plan, lambda *_: None)

    def _advance(self, plan, decide):
        """The state of each unit afterwards."""
        with self._site.store() as store:
            with store.transaction() as transaction:
                decide(transaction, plan["id"], "ops")
            advance(store, plan["id"])
            with store.transaction() as transaction:
                return {unit["unit"]: unit["state"] for unit in plans.plan_units(transaction, plan["id"], None)}


@pytest.fixture
def cleanup(site):
    return Cleanup(site)


@pytest.fixture
def die_before_recording(monkeypatch):
    """The next worker stops after its effect, before the journal says so."""
    mark = Journal.mark

    def die(*_, **__):
        monkeypatch.setattr(Journal, "mark", mark)
        raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "mark", die)
