"""The stretches of Stocktake's work in which a fault can land, told apart by what passes the tripwire.

If a statement named here is reworded, its moment is never reached, and the run fails with that message.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Moment:
    name: str
    actor: str
    begins: bytes
    span: int  # about how many steps it has
    ends: bytes | None = None
    counts: bytes = b""  # which steps count; all by default
    work: str | None = None  # what must be waiting for a worker; see `_make_work`
    at_the_end: str | None = None  # what to call a fault that lands where it ends; without this, that is a miss


_TICKET = rb"nextval.*scan_numbers"
_ISSUE_LOCK = rb"stocktake:issues"
_SCAN_RECORDED = rb"reply to .*(?s:.*)INSERT INTO \S+\.scans "
_PLAN_LOCK = rb"stocktake:plans of "
_PLAN_FINISHED = rb"finished_after_scan = "
_INTENT = rb"status = 'approved' AND undo_by IS NULL"
_LIST = rb"^os\.scandir"
_MOVE = rb"^os\.(mkdir|rename|link|remove)"


def _of_a_scan(name, begins, span, ends=None, counts=b""):
    return Moment(f"scanner: {name}", "scanner", begins, span, ends, counts)


def _of_a_plan(name, work, begins, span, counts=b""):
    return Moment(f"worker: {name}", "worker.job", begins, span, _PLAN_FINISHED, counts, work, "worker: closing a plan")


OPENING = _of_a_scan("opening the store", b"", 30, _TICKET)
SURVEYING = _of_a_scan("looking at the schema", _TICKET, 80, _ISSUE_LOCK)
READING = _of_a_scan("reading rows", rb"LOCK TABLE.*(docs|items)", 90, _ISSUE_LOCK)
LISTING = _of_a_scan("listing files", _LIST, 5, _ISSUE_LOCK, _LIST)
READ = _of_a_scan("about to record", _ISSUE_LOCK, 1)
RECORDING = _of_a_scan("recording", _ISSUE_LOCK, 130, _SCAN_RECORDED)
COMMITTING = _of_a_scan("committing", _SCAN_RECORDED, 2, counts=b"COMMIT")

PLANNING = _of_a_plan("in a plan", "plan", _PLAN_LOCK, 200)
WRITING = _of_a_plan("committing a repair", "write", _INTENT, 14, b"COMMIT")
INTENDING = _of_a_plan("about to move files", "quarantine", _INTENT, 4)
MOVING = _of_a_plan("moving files", "quarantine", _MOVE, 14, _MOVE)
RESUMING = _of_a_plan("resuming a plan", "half-done", _PLAN_LOCK, 6, _PLAN_LOCK + rb'|"docs"')
RESTORING = _of_a_plan("restoring files", "undo", rb"^os\.link", 10, _MOVE)
RESCANNING = Moment("worker: scanning after a plan", "worker.job", _PLAN_FINISHED, 160, _SCAN_RECORDED, work="plan")
ATTENDING = Moment("worker: in the workflow", "worker.job", rb"AS scanned_since", 60, work="event")
DELIVERING = Moment("worker: delivering", "worker.job", rb"^webhook", 1, work="event")
QUEUEING = Moment("worker: taking a job", "worker", rb"procrastinate_fetch_job", 6, work="event")
FINISHING = Moment("worker: closing a job", "worker", rb"procrastinate_finish_job", 6, work="plan")

MIGRATING = Moment("migrate: altering", "migrate", rb"stocktake:migrate", 120, rb"INDEX CONCURRENTLY")
INDEXING = Moment("migrate: building the index", "migrate", rb"CREATE UNIQUE INDEX CONCURRENTLY", 1)
