"""Imports Stocktake once, then forks a real `stocktake` process for each request, which saves most of a run's time."""

import atexit
import gc
import json
import os
import signal
import sys
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

import spares

_NEVER_USED = ("web", "discover", "demo", "__main__", "hardcode", "qdrant")
_LIBRARIES = (
    "httpcore",
    "standardwebhooks",
    "pydantic.type_adapter",
    "rich.table",
    "multiprocessing.popen_spawn_posix",
)
_SPARES = 3  # two job processes, and multiprocessing's resource tracker


def warm_up():
    """Do once what every process would do alike."""
    import stocktake
    from stocktake.core.config.load import load_config
    from stocktake.notify.http import trusted_authorities

    has_bucket = "AWS_ENDPOINT_URL" in os.environ
    unused = {*_NEVER_USED, *([] if has_bucket else ["s3"])}
    for source in Path(stocktake.__file__).parent.rglob("*.py"):
        parts = source.relative_to(stocktake.__path__[0]).with_suffix("").parts
        if unused.isdisjoint(parts) and parts[-1] not in ("__init__", "serve", "init", "demo_tour"):
            import_module(".".join(["stocktake", *parts]))
    for library in _LIBRARIES:
        import_module(library)
    load_config()
    trusted_authorities()
    if has_bucket:
        _remember_the_s3_api()
    gc.freeze()


def _remember_the_s3_api():
    """Each client would look for its description again, and parse megabytes of JSON."""
    import botocore.loaders
    import botocore.session

    from stocktake.integrations.s3.client import new_client

    botocore.session.create_loader = cache(botocore.loaders.create_loader)
    new_client().get_paginator("list_objects_v2")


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
    if words[0] == "worker":
        spares.keep_ready(_SPARES)


def leave(exit_code):
    """End as Python would, but without taking the modules apart, which copies every page shared with the launcher."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(exit_code)


if __name__ == "__main__":
    from stocktake.cli.main import main

    warm_up()
    if wanted := serve():
        become(**wanted)
        try:
            main()
        except SystemExit as ending:
            leave(ending.code or 0)
