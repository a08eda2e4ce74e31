"""The stretches of Stocktake's work in which a fault can land, told apart by what passes the tripwire.

A moment begins or ends at a statement that is given by its name in a `.sql` file, so rewording it changes nothing here.
"""

import re
from dataclasses import dataclass
from importlib import import_module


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


def statement(module, name):
    """A pattern for a named statement of Stocktake's, whatever fills its placeholders."""
    text = import_module(f"stocktake.{module}").QUERIES[name].as_string()
    fixed_parts = re.split(r"\{\w+\}|%\(\w+\)s", text)
    return b"(?s:.*?)".join(re.escape(part.replace("%%", "%").encode()) for part in fixed_parts)


_TICKET = statement("store.issues.record", "ticket")
_SCAN_RECORDED = b"^reply to (?s:.*?)" + statement("store.issues.record", "finish")
_PLAN_FINISHED = statement("cleanup.execute", "finish")
_INTENT = statement("cleanup.execute", "lock_if_approved")
_TABLE_LOCK = b"LOCK TABLE "
_HISTORY = statement("cleanup.workflow", "history")
_BUILD_INDEX = statement("store.adoption", "index")
# These are the names of advisory locks.
_ISSUE_LOCK, _PLAN_LOCK, _MIGRATION_LOCK = b"stocktake:issues", b"stocktake:plans of ", b"stocktake:migrate"
_LIST = rb"^os\.scandir"
_MOVE = rb"^os\.(mkdir|rename|link|remove|write)|^s3\.(PUT|POST|DELETE)"


def _of_a_scan(name, begins, span, ends=None, counts=b""):
    return Moment(f"scanner: {name}", "scanner", begins, span, ends, counts)


def _of_a_plan(name, work, begins, span, counts=b""):
    return Moment(f"worker: {name}", "worker.job", begins, span, _PLAN_FINISHED, counts, work, "worker: closing a plan")


STARTING = _of_a_scan("starting", b"", 1)
OPENING = _of_a_scan("opening the store", b"", 30, _TICKET)
SURVEYING = _of_a_scan("looking at the schema", _TICKET, 80, _ISSUE_LOCK)
READING = _of_a_scan("reading rows", rb"\A(?=(?s:.*)(docs|items))(?s:.*?)" + _TABLE_LOCK, 90, _ISSUE_LOCK)
LISTING = _of_a_scan("listing files", _LIST, 5, _ISSUE_LOCK, _LIST)
READ = _of_a_scan("about to record", _ISSUE_LOCK, 1)
RECORDING = _of_a_scan("recording", _ISSUE_LOCK, 130, _SCAN_RECORDED)
COMMITTING = _of_a_scan("committing", _SCAN_RECORDED, 2, counts=b"COMMIT")

PLANNING = _of_a_plan("in a plan", "plan", _PLAN_LOCK, 200)
WRITING = _of_a_plan("committing a repair", "write", _INTENT, 14, b"COMMIT")
STARTING_A_WRITE = _of_a_plan("starting a repair", "write", _PLAN_LOCK, 1)
INTENDING = _of_a_plan("about to move files", "quarantine", _INTENT, 4)
MOVING = _of_a_plan("moving files", "quarantine", _MOVE, 14, _MOVE)
RESUMING = _of_a_plan("resuming a plan", "half-done", _PLAN_LOCK, 6, _PLAN_LOCK + rb'|"docs"')
RESTORING = _of_a_plan("restoring files", "undo", rb"^os\.link", 10, _MOVE)
FETCHING = _of_a_plan("about to copy from the backup", "restore", _INTENT, 2)
COPYING = _of_a_plan("copying from the backup", "restore", _MOVE, 12, _MOVE)
PURGING = Moment("purge: deleting files", "purge", _MOVE, 4, counts=_MOVE)
SEARCHING = Moment("purge: searching for mentions", "purge", _PLAN_LOCK, 60)
RESCANNING = Moment("worker: scanning after a plan", "worker.job", _PLAN_FINISHED, 160, _SCAN_RECORDED, work="plan")
ATTENDING = Moment("worker: in the workflow", "worker.job", _HISTORY, 60, work="event")
DELIVERING = Moment("worker: delivering", "worker.job", rb"^webhook", 1, work="event")
QUEUEING = Moment("worker: taking a job", "worker", rb"procrastinate_fetch_job", 6, work="event")
FINISHING = Moment("worker: closing a job", "worker", rb"procrastinate_finish_job", 6, work="plan")

MIGRATING = Moment("migrate: altering", "migrate", _MIGRATION_LOCK, 120, _BUILD_INDEX)
INDEXING = Moment("migrate: building the index", "migrate", _BUILD_INDEX, 1)
