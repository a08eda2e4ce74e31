"""Times whole processes, and reports their peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

STOCKTAKE = str(Path(sys.executable).with_name("stocktake"))

# A child's peak memory starts at that of the process that forked it, so a small one does the forking.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    exit_code: int
    stdout: str
    stderr: str


def run(command, cwd=None, env=None):
    with tempfile.NamedTemporaryFile("r") as figures:
        launcher = [sys.executable, "-ISc", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(
            launcher, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=True
        )
        seconds, peak, exit_code = figures.read().split()
    megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(float(seconds), megabytes, int(exit_code), done.stdout, done.stderr)


def in_turn(contenders, rounds=5):
    """Run each contender once to warm up, then `rounds` times in turn. Return each one's median time and top memory."""
    runs = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            runs[name].append(contender())
            time.sleep(0.1)
    return {
        name: (statistics.median(each.seconds for each in done[1:]), max(each.megabytes for each in done[1:]))
        for name, done in runs.items()
    }


missed = []


def report(work, figure, target=None, met=True):
    """Print one result. `missed` collects those that fall short of their target."""
    verdict = f"  [target: {target}; {'met' if met else 'MISSED'}]" if target else ""
    print(f"{work}: {figure}{verdict}", flush=True)
    if not met:
        missed.append(work)


def report_ratio(work, results, most, most_megabytes=None):
    """`results` holds the baseline and then the contender, as `in_turn` returns them."""
    (baseline, (baseline_seconds, _)), (_, (seconds, megabytes)) = results.items()
    ratio = seconds / baseline_seconds
    figure = f"{seconds:.2f} s and {megabytes:.0f} MB; {baseline} {baseline_seconds:.2f} s; {ratio:.2f}x"
    target = f"at most {most}x" + (f", under {most_megabytes} MB" if most_megabytes else "")
    report(work, figure, target, ratio <= most and megabytes < (most_megabytes or float("inf")))
