"""Runs due jobs in the test's own process, which is quicker than a worker and shows their errors."""

from datetime import timedelta

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.propose import propose
from stocktake.cleanup.purge import find_purgeable, purge_one
from stocktake.worker.tasks import TASKS

_NEXT = """
DELETE FROM stocktake.procrastinate_jobs WHERE id = (
    SELECT id FROM stocktake.procrastinate_jobs WHERE status = 'todo' ORDER BY priority DESC, id LIMIT 1)
RETURNING task_name, args"""


class Killed(BaseException):
    """Stands for the death of a worker: nothing catches it."""


def after(monkeypatch, owner, method, event):
    """Let `event` happen once, right after the next call of a method."""
    original = getattr(owner, method)

    def once(*arguments, **options):
        monkeypatch.setattr(owner, method, original)
        result = original(*arguments, **options)
        event()
        return result

    monkeypatch.setattr(owner, method, once)


class Cleanup:
    """What people and workers do with a site's plans."""

    def __init__(self, site):
        self.site = site
        self.store_site = site

    def drain(self):
        with self.site.store() as store:
            while jobs := self.store_site.sql(_NEXT):
                [(task, arguments)] = jobs
                TASKS[task](store, **arguments)

    def resume(self, plan_id):
        """What the next worker does with a plan whose worker died."""
        with self.site.store() as store:
            TASKS["plan"](store, plan_id=plan_id)
        self.drain()

    def apply_and_die_after(self, owner, method, plan_id=None, **options):
        def die():
            raise Killed

        with pytest.MonkeyPatch.context() as patch:
            after(patch, owner, method, die)
            with pytest.raises(Killed):
                self.apply(plan_id, **options)

    def scan(self):
        report = self.site.scan()
        self.drain()
        return report

    def do(self, act, *arguments, **options):
        with self.site.store() as store, store.transaction() as transaction:
            return act(transaction, *arguments, **options)

    def pending(self):
        return [(plan.action, plan.coalesce_key, plan.count) for plan in self.do(plans.list_plans, status="pending")]

    def newest(self):
        return self.do(plans.list_plans)[0].id

    def propose(self, issue, action, *match):
        with self.site.store() as store:
            return propose(store, issue, action, "dev", match=match).id

    def approve(self, plan_id=None, **options):
        return self.do(plans.approve, plan_id or self.newest(), "ops", **options).id

    def apply(self, plan_id=None, **options):
        plan_id = self.approve(plan_id, **options)
        self.drain()
        return plan_id

    def undo(self, plan_id):
        self.do(plans.request_undo, plan_id, "ops")
        self.drain()

    def plan_every_stray(self, code="docs"):
        self.scan()
        return self.propose(f"stray_file:{code}", "quarantine", "**")

    def purge(self, **options):
        """Empty the quarantine, and return what that says."""
        with self.site.store() as store:
            return " ".join(purge_one(store, each, "ops") for each in find_purgeable(store, timedelta(), **options))

    def in_quarantine(self):
        """The names of the PDF files in the quarantine of the root `up`."""
        return sorted(path.name for path in (self.site.folder / "up/.stocktake-quarantine").rglob("*.pdf"))

    def left_out(self, plan_id):
        return dict(self.do(plans.unmendable_units, plan_id, None))

    def status(self, plan_id):
        return self.do(plans.find_plan, plan_id).status

    def states(self, plan_id):
        return {unit.unit: unit.state for unit in self.do(plans.plan_units, plan_id, None)}

    def issues(self):
        return dict(self.store_site.sql("SELECT coalesce_key, status FROM stocktake.system_issues"))
