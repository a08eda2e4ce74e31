"""Imports Stocktake once, then forks a real `stocktake` process for each request, which saves most of a run's time."""

import gc
import json
import os
import signal
import sys
from importlib import import_module

_SLOW_TO_IMPORT = ("scan", "worker.loop", "cleanup.propose", "cli.plan_text", "notify.destinations", "cli.report_text")


def serve():
    """Answer requests. Returns in each child with the request that it is to run, and in the launcher with None."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly if the run is interrupted
    for line in sys.stdin:
        request = json.loads(line)
        if "poll" in request:
            pid, status = os.waitpid(request["poll"], os.WNOHANG)
            print(json.dumps(os.waitstatus_to_exitcode(status) if pid else None), flush=True)
        elif pid := os.fork():
            os.setpgid(pid, pid)
            print(pid, flush=True)
        else:
            return request
    return None


def become(actor, words, log):
    os.setpgid(0, 0)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    os.environ["PGAPPNAME"] = f"{actor} {os.getpid()}"
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, suffix in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{log}.{suffix}", os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv = ["stocktake", *words]


if __name__ == "__main__":
    from stocktake.cli.main import main

    for name in _SLOW_TO_IMPORT:
        import_module(f"stocktake.{name}")
    gc.freeze()
    if wanted := serve():
        become(**wanted)
        main()
