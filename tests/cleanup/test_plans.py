"""What every action gets from the workflow, shown with an action of the test's own."""

from datetime import timedelta
from typing import ClassVar

import pytest

from stocktake.cleanup import execute, plans
from stocktake.cleanup.actions.base import Action, Item, Proposal
from stocktake.cleanup.actions.table import ACTIONS, require_known_actions
from stocktake.cleanup.propose import propose
from stocktake.core.errors import ConfigError, Refused, Unreadable
from stocktake.core.units import Unit

KEY = "missing_relation:t"


class Note(Action):
    """Mends nothing, and says nothing about whether it removes data."""

    batch_size = 2
    option_names = ("from",)
    calls: ClassVar[list] = []
    extras: ClassVar[dict] = {}

    def target(self):
        return {}

    def propose(self, units):
        return Proposal("Take note.", [Item(unit, "note") for unit in units if unit != "3"], **self.extras)

    def prepare(self, items):
        self.calls.append(("prepare", [item.unit for item in items], dict(self.context.options)))

    def apply(self, items, intend):
        for item in items:
            item.saved, item.result = {"text": "x" * 100}, f"noted {item.unit}"
        intend()


@pytest.fixture
def note(site, monkeypatch):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, parent int); INSERT INTO t SELECT generate_series(1, 4), 99")
    site.configure("registry.t.relations = [{ column = 'parent', to = 't.id' }]")
    action = type("Note", (Note,), {"calls": [], "extras": {}})
    monkeypatch.setitem(ACTIONS, "missing_relation", {"note": action})
    return action


def test_an_action_is_neither_proposed_nor_approved_unasked_unless_it_says_so(site, cleanup, note):
    cleanup.scan()
    assert cleanup.pending() == []
    with site.store() as store:
        assert propose(store, KEY, "note", None, automatic=True).status == "pending"


@pytest.mark.parametrize(("names", "message"), [("['quarantine']", "needs a person"), ("['recont']", "'recount'")])
def test_only_known_actions_that_remove_nothing_may_be_automatic(site, names, message):
    site.configure(f"cleanup.auto = {names}\n[registry.t]")
    with pytest.raises(ConfigError, match=message):
        require_known_actions(site.config())


def test_a_plan_keeps_its_options_its_reasons_and_what_it_cannot_mend(site, cleanup, note, monkeypatch):
    monkeypatch.setattr(execute, "_LONGEST_ARRAY", 100)
    note.extras = {"large_reasons": ["The folder is new."], "unmendable": [Unit("3", "there is no copy")]}
    cleanup.scan()
    with site.store() as store:
        with pytest.raises(Refused, match="does not take --to"):
            propose(store, KEY, "note", "dev", options={"to": "x"})
        plan = propose(store, KEY, "note", "dev", options={"from": "backup"}).id
    with pytest.raises(plans.NeedsConsent, match="The folder is new"):
        cleanup.approve(plan)
    cleanup.apply(plan, allow_large=True)
    assert note.calls == [("prepare", ["1", "2", "4"], {"from": "backup"})]
    assert cleanup.do(plans.unmendable_units, plan, None) == [("3", "there is no copy")]
    assert [unit.change for unit in cleanup.do(plans.plan_units, plan, None)] == ["noted 1", "noted 2", "noted 4"]


def test_a_plan_whose_effects_are_all_taken_back_is_skipped(cleanup, note):
    def conclude(self, items):
        for item in items:
            item.skip("put back")
            yield item

    note.conclude = conclude
    cleanup.scan()
    assert cleanup.status(cleanup.apply(cleanup.propose(KEY, "note"))) == "skipped"
    assert cleanup.issues() == {KEY: "open"}


def test_a_repair_has_not_failed_until_its_effect_is_due(site, cleanup, note):
    note.removes_data, note.effect_delay = False, lambda self: timedelta(hours=1)
    cleanup.scan()
    cleanup.apply()
    cleanup.scan()
    assert cleanup.pending() == []
    assert cleanup.issues() == {KEY: "open"}
    site.sql("UPDATE stocktake.plans SET effect_due_at = now()")
    cleanup.scan()
    assert cleanup.issues() == {KEY: "open", "phantom_approval:t": "open"}


def test_a_rejection_lasts_until_its_issue_resolves(site, cleanup, note):
    note.removes_data = False
    cleanup.scan()
    cleanup.do(plans.reject, cleanup.newest(), "ops")
    site.sql("DELETE FROM t WHERE id = 4")
    cleanup.scan()
    assert cleanup.pending() == []
    for parent in (1, 99):
        site.sql("UPDATE t SET parent = %s", [parent])
        cleanup.scan()
    assert cleanup.pending() == [("note", KEY, 2)]


@pytest.mark.parametrize("moment", ["NOT DEFERRABLE", "INITIALLY DEFERRED"])
def test_a_unit_that_the_site_refuses_fails_alone_and_its_values_stay_out_of_the_store(site, cleanup, moment):
    site.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, secret text); CREATE TABLE lines (t int);
        INSERT INTO t SELECT generate_series(1, 3), 1, 'hunter2';
        CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not %'', NEW.secret; END';
        CREATE CONSTRAINT TRIGGER guard AFTER UPDATE ON t {moment} FOR EACH ROW
            WHEN (NEW.id = 2 OR (NEW.id = 3 AND NEW.n = 1)) EXECUTE FUNCTION guard()""")
    site.configure("registry.t.counters = [{ column = 'n', of = 'lines.t' }]")
    cleanup.scan()
    plan = cleanup.apply()
    assert cleanup.states(plan) == {"1": "done", "2": "failed", "3": "done"}
    assert "guard raised an exception" in cleanup.do(plans.find_plan, plan).outcome
    cleanup.undo(plan)
    assert site.column("SELECT n FROM t ORDER BY id") == [1, 1, 0]
    assert "hunter2" not in str([site.sql(f"TABLE stocktake.{table}") for table in ("plan_units", "audit_log")])


def test_a_recount_records_what_it_wrote(site, cleanup):
    site.sql("CREATE TABLE t AS SELECT 1 id; CREATE TABLE c AS SELECT 'T' code, 't' source_location, 0 record_count")
    site.configure("catalog.table = 'c'")
    cleanup.scan()
    site.sql("INSERT INTO t VALUES (2)")
    [unit] = cleanup.do(plans.plan_units, cleanup.apply(), None)
    assert (unit.planned_change, unit.change) == ("0 -> 1", "0 -> 2")


def test_a_plan_outlasts_the_servers_limit_on_transactions(site, cleanup, note):
    if not site.value("SELECT current_setting('transaction_timeout', true)"):
        pytest.skip("transaction_timeout came with PostgreSQL 17")
    cleanup.scan()
    plan = cleanup.propose(KEY, "note")
    note.prepare = lambda self, items: site.sql("SELECT pg_sleep(1.5)") and None
    site.env["STOCKTAKE_STORE_URL"] = f"{site.url}&options=-ctransaction_timeout%3D1s"
    assert cleanup.status(cleanup.apply(plan)) == "applied"


def test_an_undo_that_fails_for_one_unit_restores_the_others_and_is_tried_again(cleanup, note):
    note.undo = lambda self, items: [item.fail("the index is busy") for item in items if item.unit == "1"]
    cleanup.scan()
    plan = cleanup.apply(cleanup.propose(KEY, "note"))
    with pytest.raises(Unreadable, match="1 unit could not be restored yet: the index is busy"):
        cleanup.undo(plan)
    assert cleanup.states(plan) == {"1": "done", "2": "restored", "4": "restored"}
    note.undo = lambda self, items: None
    cleanup.resume(plan)
    assert cleanup.status(plan) == "undone"
