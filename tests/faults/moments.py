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


_TICKET = rb"nextval.*scan_numbers"
_ISSUE_LOCK = rb"stocktake:issues"
_SCAN_RECORDED = rb"reply to .*(?s:.*)INSERT INTO \S+\.scans "
_PLAN_LOCK = rb"stocktake:plan \d"
_PLAN_FINISHED = rb"finished_after_scan = "
_INTENT = rb"status = 'approved' AND undo_by IS NULL"
_LIST = rb"^os\.scandir"
_MOVE = rb"^os\.(mkdir|rename|link|remove)"

OPENING = Moment("scanner: opening the store", "scanner", b"", 40, _TICKET)
SURVEYING = Moment("scanner: looking at the schema", "scanner", _TICKET, 100, _ISSUE_LOCK)
READING = Moment("scanner: reading rows", "scanner", rb"LOCK TABLE.*(docs|items)", 90, _ISSUE_LOCK)
LISTING = Moment("scanner: listing files", "scanner", _LIST, 5, _ISSUE_LOCK, _LIST)
READ = Moment("scanner: about to record", "scanner", _ISSUE_LOCK, 1)
RECORDING = Moment("scanner: recording", "scanner", _ISSUE_LOCK, 180, _SCAN_RECORDED)
COMMITTING = Moment("scanner: committing", "scanner", _SCAN_RECORDED, 2, counts=b"COMMIT")

PLANNING = Moment("worker: in a plan", "worker.job", _PLAN_LOCK, 200, _PLAN_FINISHED, work="plan")
WRITING = Moment("worker: committing a repair", "worker.job", _INTENT, 14, _PLAN_FINISHED, b"COMMIT", "write")
INTENDING = Moment("worker: about to move files", "worker.job", _INTENT, 4, _MOVE, work="quarantine")
MOVING = Moment("worker: moving files", "worker.job", _MOVE, 16, _PLAN_FINISHED, _MOVE, "quarantine")
RESUMING = Moment("worker: resuming a plan", "worker.job", rb'"docs"', 6, _PLAN_FINISHED, work="half-done")
RESTORING = Moment("worker: restoring files", "worker.job", rb"^os\.link", 10, _PLAN_FINISHED, _MOVE, "undo")
RESCANNING = Moment("worker: scanning after a plan", "worker.job", _PLAN_FINISHED, 210, _SCAN_RECORDED, work="plan")
ATTENDING = Moment("worker: in the workflow", "worker.job", rb"repaired_since", 60, work="event")
DELIVERING = Moment("worker: delivering", "worker.job", rb"^webhook", 1, work="event")
QUEUEING = Moment("worker: taking a job", "worker", rb"procrastinate_fetch_job", 6, work="event")
FINISHING = Moment("worker: closing a job", "worker", rb"procrastinate_finish_job", 6, work="plan")

MIGRATING = Moment("migrate: altering", "migrate", rb"stocktake:migrate", 120, rb"INDEX CONCURRENTLY")
INDEXING = Moment("migrate: building the index", "migrate", rb"CREATE UNIQUE INDEX CONCURRENTLY", 1)
