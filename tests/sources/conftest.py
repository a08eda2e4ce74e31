import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.execute import advance
from stocktake.cleanup.propose import propose
from tests.support.mirrors import folder_index, index, qdrant, server_index, stand_in, table_index
from tests.support.s3 import bucket, moto_endpoint

__all__ = ["bucket", "folder_index", "index", "moto_endpoint", "qdrant", "server_index", "stand_in", "table_index"]


class Killed(BaseException):
    """Stands for the death of a worker: nothing catches it."""


class Plans:
    """Drives one plan as a person and a worker would."""

    def __init__(self, site, monkeypatch):
        self._site, self._monkeypatch = site, monkeypatch

    def propose(self, issue, action):
        self._site.scan()
        with self._site.store() as store:
            self.plan = propose(store, issue, action, "ops")
        return self.plan

    def approve(self):
        with self._site.store() as store, store.transaction() as transaction:
            plans.approve(transaction, self.plan["id"], "ops")

    def work(self):
        with self._site.store() as store:
            advance(store, self.plan["id"])
        return dict(
            self._site.sql("SELECT unit, state FROM stocktake.plan_units WHERE plan_id = %s", [self.plan["id"]])
        )

    def apply(self):
        self.approve()
        return self.work()

    def undo(self):
        with self._site.store() as store, store.transaction() as transaction:
            plans.request_undo(transaction, self.plan["id"], "ops")
        return self.work()

    def after(self, owner, method, event):
        """Let `event` happen once, right after the next call of a method."""
        original = getattr(owner, method)

        def once(*arguments, **options):
            self._monkeypatch.setattr(owner, method, original)
            result = original(*arguments, **options)
            event()
            return result

        self._monkeypatch.setattr(owner, method, once)

    def apply_and_die_after(self, owner, method):
        def die():
            raise Killed

        self.after(owner, method, die)
        with pytest.raises(Killed):
            self.apply()


@pytest.fixture
def plan(site, monkeypatch):
    return Plans(site, monkeypatch)
