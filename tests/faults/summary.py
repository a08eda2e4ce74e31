"""Adds up the lanes of a run."""

from collections import Counter

from tests.faults.bucket import HAS_CEPH
from tests.faults.servers import PGBOUNCER
from tests.faults.volume import may_mount


def not_run():
    """The faults that this machine cannot inject, each with the reason."""
    missing = {}
    if not may_mount():
        missing["fill_disk"] = "mounting is not allowed"
        missing["unmount"] = "mounting is not allowed; swap_folder moves the folder away instead"
    if not PGBOUNCER:
        missing["kill_pooler"] = "PgBouncer is not installed, so nothing ran through it"
    if not HAS_CEPH:
        missing["every fault in a bucket"] = "Ceph is not installed"
    return missing


def summary(outcomes):
    faults = sum((outcome.faults for outcome in outcomes), Counter())
    lines = []
    for place, heading in enumerate(("kind", "moment", "setup")):
        lines += _table(f"Faults that hit, by {heading}", Counter(key[place] for key in faults.elements()))
    lines += _table(
        "Kills, by moment", Counter(at for kind, at, _ in faults.elements() if kind in ("kill", "kill_job"))
    )
    lines += _table("Checked", sum((outcome.checked for outcome in outcomes), Counter()))
    lines += [f"NOT RUN: {kind} ({reason})" for kind, reason in not_run().items()]
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    verdict = f"{len(failures)} of {len(outcomes)} lanes FAILED" if failures else "every invariant held"
    return "\n".join(
        ["", *lines, *(failure.partition("\n")[0] for failure in failures), f"{faults.total():,} faults; {verdict}."]
    )


def _table(heading, counts):
    return [heading, *(f"{count:8,}  {name}" for name, count in sorted(counts.items())), ""]
