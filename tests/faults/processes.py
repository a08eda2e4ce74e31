"""Real `stocktake` processes, each in a process group of its own."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.faults.violations import Broken, require

HOOK = Path(__file__).with_name("hook")
_HUNG_SECONDS = 240  # only keeps a broken run from hanging


def wait_for(condition, what, pause=0.015):
    deadline = time.monotonic() + _HUNG_SECONDS
    while not (result := condition()):
        require(time.monotonic() < deadline, Broken.NO_RECOVERY, f"gave up waiting for {what}")
        time.sleep(pause)
    return result


class Process:
    def __init__(self, launcher, actor, words, log):
        self._launcher, self._log, self.words, self.exit_code = launcher, log, words, None
        for suffix in (".out", ".err"):
            log.with_suffix(suffix).touch()
        self.pid = launcher.ask(actor=actor, words=words, log=str(log))

    @property
    def alive(self):
        if self.exit_code is None:
            self.exit_code = self._launcher.ask(poll=self.pid)
        return self.exit_code is None

    @property
    def output(self):
        return self._log.with_suffix(".out").read_text()

    @property
    def errors(self):
        return self._log.with_suffix(".err").read_text()

    def send(self, number):
        os.kill(self.pid, number)

    def kill_group(self):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def wait(self):
        wait_for(lambda: not self.alive, f"`{' '.join(self.words)}` to end")
        return self.exit_code


class Launcher:
    def __init__(self, server, logs):
        self._server, self._logs, self._numbers = server, logs, itertools.count(1)
        self.unreaped, self.recent = [], deque(maxlen=12)

    def ask(self, **request):
        print(json.dumps(request), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())

    def start(self, actor, words):
        self.unreaped.append(Process(self, actor, words.split(), self._logs / f"{next(self._numbers):05}-{actor}"))
        self.recent.append(self.unreaped[-1])
        return self.unreaped[-1]

    def reap(self):
        """Wait for every process. Whatever befalls one, it must say so in its own words."""
        while self.unreaped:
            process = self.unreaped[0]
            process.wait()
            self.unreaped.remove(process)
            said = process.errors
            require("Traceback" not in said and "internal error" not in said, Broken.INTERNAL_ERROR, said[-4000:])


@contextmanager
def launching(folder, variables):
    """Stocktake sees none of the caller's environment, so it can reach nothing of the caller's."""
    (logs := folder / "logs").mkdir()
    search = os.pathsep.join(filter(None, [str(HOOK), os.environ.get("PYTHONPATH")]))
    environment = {"PYTHONPATH": search, "PYTHONUTF8": "1", "PGHOST": "/nonexistent", "STOCKTAKE_DEBUG": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, HOOK / "launcher.py"]
    with subprocess.Popen(command, cwd=folder, env=environment | variables, start_new_session=True, **pipes) as server:
        launcher = Launcher(server, logs)
        try:
            yield launcher
        finally:
            for process in launcher.unreaped:
                if process.exit_code is None:
                    process.kill_group()
