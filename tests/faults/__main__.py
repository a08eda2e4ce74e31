"""The long form: python -m tests.faults --seed 1 --faults 1000"""

import argparse
import multiprocessing
import os
import signal
import sys
import time

from tests.faults.run import play
from tests.faults.schedule import lanes
from tests.faults.summary import summary


def _arguments():
    parser = argparse.ArgumentParser("scripts/faults", description="Check Stocktake against a model, under faults.")
    parser.add_argument("--seed", type=int, default=1, help="decides every choice (default: 1)")
    parser.add_argument("--faults", type=int, default=1000, help="inject at least this many (default: 1000)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="lanes to play at once (default: all cores)")
    parser.add_argument("--lane", type=int, help="play only this lane, such as one that failed")
    parser.add_argument("--setup", help="play only the lanes of this setup, such as 'unruly bucket'")
    arguments = parser.parse_args()
    arguments.lanes = [
        lane
        for lane in lanes(arguments.seed, arguments.faults)
        if arguments.lane in (None, lane.number) and arguments.setup in (None, lane.setup.name)
    ]
    if not arguments.lanes or arguments.jobs < 1:
        parser.error("--jobs must be at least 1" if arguments.lanes else "this run has no such lane")
    return arguments


def _stop_tidily(*_):
    """Unwinding stops the servers and unmounts the disks. A second signal must not cut that short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    sys.exit(130)


def main():
    arguments, started, outcomes = _arguments(), time.monotonic(), []
    for name in [name for name in os.environ if name.startswith(("PG", "AWS_")) or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ |= {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop_tidily)
    with multiprocessing.get_context("fork").Pool(min(arguments.jobs, len(arguments.lanes))) as pool:
        for outcome in pool.imap_unordered(play, arguments.lanes):
            outcomes.append(outcome)
            progress = f"{len(outcomes)} of {len(arguments.lanes)} lanes, after {outcome.faults.total()} faults:"
            print(progress, outcome.failure or "passed", flush=True)
        # Leaving the block would signal the workers, and one that is just about to wait for work can miss that.
        pool.close()
        pool.join()
    print(summary(outcomes))
    print(f"Seed {arguments.seed}, {time.monotonic() - started:.0f} seconds.")
    return 1 if any(outcome.failure for outcome in outcomes) else 0


sys.exit(main())
