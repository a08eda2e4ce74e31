"""Changes, scans, approvals and undos in any order keep one issue a key, one event a transition, and every file."""

import itertools
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from stocktake.cleanup import plans
from stocktake.core.errors import Refused
from tests.support.jobs import Cleanup

CONFIG = "registry.docs.files = { root = 'up', column = 'path', grace = '0s', marker = '.here' }"
names = st.sampled_from(["a", "b", "d/c"])

# Independent of Stocktake's bookkeeping: what the issue table itself went through.
WITNESS = """
CREATE TABLE transitions (id serial, issue text, event_type text);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO transitions (issue, event_type) SELECT NEW.id, event_type FROM (SELECT CASE
        WHEN NEW.status IS DISTINCT FROM OLD.status THEN 'issue_' || replace(NEW.status, 'open', 'opened')
        WHEN NEW.status = 'open' AND NEW.violation_hash <> OLD.violation_hash THEN 'count_integrity.changed' END
    ) AS change (event_type) WHERE event_type IS NOT NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE ON stocktake.system_issues FOR EACH ROW EXECUTE FUNCTION witness()"""


class Machine(RuleBasedStateMachine):
    def __init__(self, site, reached):
        super().__init__()
        self.site, self.reached, self.versions = site, reached, itertools.count()
        self.site.docs(["a"], [".here", "a", "b"], CONFIG)
        self.contents = {b"up/.here", b"up/a", b"up/b"}
        self.cleanup = Cleanup(self.site)
        self.site.scan()
        self.site.sql(WITNESS)

    @rule(name=names)
    def upload_or_delete(self, name):
        path = self.site.folder / "up" / name
        if path.exists():
            self.contents.remove(path.read_bytes())
            path.unlink()
        else:
            self.contents.add(self.site.write(f"up/{name}", str(next(self.versions))).read_bytes())

    @rule(name=names)
    def insert_or_delete_a_row(self, name):
        if not self.site.sql("DELETE FROM docs WHERE path = %s RETURNING id", [name]):
            self.site.sql("INSERT INTO docs (path) VALUES (%s)", [name])

    @rule()
    def scan(self):
        self.site.scan()
        rows = set(self.site.column("SELECT path FROM docs"))
        truth = {"phantom:docs": rows - self.present(), "stray_file:docs": self.present() - rows}
        is_open = {key for key, status in self.cleanup.issues().items() if status == "open"}
        assert is_open - {"phantom_approval:docs"} == {key for key, units in truth.items() if units}

    @rule(work_at_once=st.booleans())
    def propose_and_approve(self, work_at_once):
        with suppress(Refused):
            self.cleanup.approve(self.cleanup.propose("stray_file:docs", "quarantine", "**"))
        if work_at_once:
            self.work()

    @rule(work_at_once=st.booleans())
    def undo(self, work_at_once):
        for plan in self.cleanup.do(plans.list_plans, status="applied")[:1]:
            with suppress(Refused):
                self.cleanup.do(plans.request_undo, plan.id, "ops")
        if work_at_once:
            self.work()

    @rule()
    def work(self):
        needed = self.present() & set(self.site.column("SELECT path FROM docs"))
        self.cleanup.drain()
        assert needed <= self.present()
        self.reached.update(self.site.column("SELECT state FROM stocktake.plan_units"))

    def present(self):
        return {name for name in ("a", "b", "d/c") if (self.site.folder / "up" / name).exists()}

    @invariant()
    def no_content_is_gone(self):
        files = (path for path in (self.site.folder / "up").rglob("*") if path.is_file())
        on_disk = [path.read_bytes() for path in files if path.name != "manifest.json"]
        assert sorted(on_disk) == sorted(self.contents)

    @invariant()
    def one_issue_per_key_and_one_event_per_transition(self):
        assert self.site.value("SELECT count(*) = count(DISTINCT coalesce_key) FROM stocktake.system_issues")
        emitted = self.site.sql("SELECT payload->>'ref_id', event_type FROM stocktake.event_outbox ORDER BY id")
        assert emitted[1:] == self.site.sql("SELECT issue, event_type FROM transitions ORDER BY id")


def test_invariants_hold_under_any_order_of_steps(new_site):
    reached = set()
    # Chance may not get as far as an undo, so one order is fixed.
    fixed = Machine(new_site(), reached)
    for step in (fixed.propose_and_approve, fixed.undo):
        step(work_at_once=True)
        fixed.no_content_is_gone()
        fixed.one_issue_per_key_and_one_event_per_transition()
    run_state_machine_as_test(
        lambda: Machine(new_site(), reached), settings=settings(max_examples=12, stateful_step_count=20)
    )
    assert {"done", "restored"} <= reached
