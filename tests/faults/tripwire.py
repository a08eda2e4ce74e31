"""Stops a program at a chosen step of its work, so that a fault lands there however busy the machine is."""

import re
import threading
from dataclasses import dataclass


@dataclass
class Step:
    """A request to PostgreSQL, its reply, a file operation or a webhook delivery that is about to happen."""

    actor: str  # such as "scanner", "worker", or "worker.job" for the process that runs the worker's jobs
    pid: int | None
    text: bytes
    dropped: bool = False  # set by a fault: it never arrives

    @property
    def program(self):
        return self.actor.partition(".")[0]

    def __str__(self):
        return " ".join(word.decode() for word in re.findall(rb"[!-~]{2,}", self.text))[:140]


class Aim:
    """Counts the steps of one moment. It also springs at the moment's end, if that comes before the position."""

    def __init__(self, moment):
        self._moment, self.begun, self._count = moment, False, 0
        self.position, self.ended = None, False

    def springs(self, step):
        moment = self._moment
        if step.actor != moment.actor or self.position is None:
            return False
        self.begun = self.begun or bool(re.search(moment.begins, step.text))
        if not self.begun:
            return False
        self.ended = bool(moment.ends and re.search(moment.ends, step.text))
        self._count += bool(re.search(moment.counts, step.text))
        return self.ended or self._count > self.position


class Tripwire:
    def __init__(self):
        self._changed = threading.Condition()
        self._aim = None
        self.held = None

    def passing(self, step):
        """Return whether the step may go on. While one step is held, so are all others of its program."""
        with self._changed:
            self._changed.wait_for(lambda: not self.held or self.held.program != step.program)
            if self._aim and not self.held and self._aim.springs(step):
                self.held = step
                self._changed.notify_all()
                self._changed.wait_for(lambda: self.held is not step)
        return not step.dropped

    def release(self, aim=None):
        """Let the held program go on, until it springs `aim`."""
        with self._changed:
            self._aim, self.held = aim, None
            self._changed.notify_all()

    def wait(self, seconds):
        with self._changed:
            return self._changed.wait_for(lambda: self.held, seconds)
