"""Judges every state that an issue has had against the model, and the events against those states."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.violations import Broken, require

SOURCE = "registries-pivot-count-integrity"
_OWN_OUTBOX = "SELECT event_type, payload ->> 'ref_id' FROM stocktake.event_outbox ORDER BY id"
_ADOPTED_OUTBOX = """
SELECT event_type, about_ref FROM event_outbox
WHERE event_type <> 'theirs' AND about_ref NOT IN (SELECT id::text FROM system_issues WHERE source = 'theirs')
ORDER BY id
"""


class State(NamedTuple):
    issue: str
    key: str
    status: str
    occurrences: int
    reopenings: int
    units: list[str]


class IssueAudit:
    def __init__(self, store, setup, model, receiver):
        self._store, self._setup, self._model, self._receiver = store, setup, model, receiver
        self._last_seen = 0
        self._due = defaultdict(list)  # issue id: the events that its changes call for, in order
        self.latest = {}
        self.resolutions = self.states = 0

    def absorb(self):
        """Judge what has been recorded in the model's present window."""
        query = "SELECT id, issue, key, status, occurrences, reopenings, units FROM witness WHERE id > %s ORDER BY id"
        for number, *columns in self._store.rows(query, self._last_seen):
            self._last_seen, state = number, State(*columns)
            self._judge(state)
            self._follow(self.latest.get(state.key), state)
            self.latest[state.key] = state
            self.states += 1
        self._check_table()
        self._check_outbox()

    def _judge(self, state):
        key, units, model = state.key, set(state.units), self._model
        if key.startswith("unverifiable:"):  # any fault may cause one; `check_open` sees that it goes again
            return
        require(key in model.ever, Broken.FALSE_FINDING, f"{key} with {state.units}")
        if state.status != "open":
            require(not model.always[key], Broken.FALSE_RESOLUTION, f"{key} holds for {sorted(model.always[key])}")
            return
        require(units and units <= model.ever[key], Broken.FALSE_FINDING, f"{key} names {units - model.ever[key]}")
        require(model.always[key] <= units, Broken.LOST_ISSUE, f"{key} leaves out {model.always[key] - units}")
        require(len(units) == len(state.units), Broken.REPEATED_ISSUE, f"{key} names a unit twice: {state.units}")

    def _follow(self, before, state):
        due = self._due[state.issue]
        if before is None:
            counts = 1, 0
            due.append("issue_opened")
        elif state.status != "open":
            counts = before.occurrences, before.reopenings
            due.append("issue_resolved")
            self.resolutions += 1
        elif before.status != "open":
            counts = before.occurrences + 1, before.reopenings + 1
            due.append("issue_opened")
        else:
            counts = before.occurrences + 1, before.reopenings
            if set(state.units) != set(before.units):
                due.append("count_integrity.changed")
        follows = (before or state).issue == state.issue and (state.occurrences, state.reopenings) == counts
        require(follows, Broken.REPEATED_ISSUE, f"{before} became {state}")

    def _check_table(self):
        rows = self._store.rows(
            f"SELECT id::text, status FROM {self._setup.issue_schema}.system_issues WHERE source = %s", SOURCE
        )
        gone = [state.key for state in self.latest.values() if (state.issue, state.status) not in rows]
        require(not gone, Broken.LOST_ISSUE, f"the rows of {gone} are gone")

    def _check_outbox(self):
        emitted = defaultdict(list)
        for event_type, issue in self._store.rows(_ADOPTED_OUTBOX if self._setup.adopted else _OWN_OUTBOX):
            emitted[issue].append(event_type)
        for issue in {*emitted, *self._due}:
            due, got = self._due[issue], emitted[issue]
            if self._setup.refuses_repeats:
                due = list(dict.fromkeys(due))
            broken = Broken.LOST_EVENT if len(got) < len(due) else Broken.FALSE_EVENT
            require(got == due, broken, f"the events of issue {issue} end {got[-3:]}, and should end {due[-3:]}")

    def check_open(self):
        """After a complete scan of a site at rest, the open issues are exactly the model's."""
        truth = {key: units for key, units in self._model.faults().items() if units}
        told = {key: set(state.units) for key, state in self.latest.items() if state.status == "open"}
        for key, units in truth.items():
            require(units <= told.get(key, set()), Broken.LOST_ISSUE, f"{key} lacks {units - told.get(key, set())}")
        for key, units in told.items():
            require(units == truth.get(key), Broken.FALSE_FINDING, f"{key} stays open with {sorted(units)}")

    def check_delivered(self):
        """Subscribers get every event, also one that the outbox has left out as a repeat."""
        emitted = Counter((event_type, issue) for issue, due in self._due.items() for event_type in due)
        received = self._receiver.events()
        require(not emitted - received, Broken.LOST_EVENT, f"never delivered: {emitted - received}")
        require(not received - emitted, Broken.FALSE_EVENT, f"delivered, and never emitted: {received - emitted}")
