"""Stands in for starting a new interpreter: a worker's job processes are forked from one that has its imports done.

A fork is safe only while there is one thread, so the spares are made before the worker starts. Once they are used up,
a job process starts in the ordinary way.
"""

import fcntl
import json
import multiprocessing.util
import os
import socket
import sys

_MOST_DESCRIPTORS = 16


def keep_ready(count):
    spares, spawn = [], multiprocessing.util.spawnv_passfds
    for _ in range(count):
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            for line in (ours, *(line for _, line in spares)):
                line.close()
            _await_an_order(theirs)
        theirs.close()
        spares.append((pid, ours))

    def spawn_from_a_spare(program, arguments, descriptors):
        if not spares:
            return spawn(program, arguments, descriptors)
        pid, line = spares.pop()
        with line:
            order = [arguments[arguments.index("-c") + 1], list(descriptors)]
            socket.send_fds(line, [json.dumps(order).encode()], descriptors)
        return pid

    multiprocessing.util.spawnv_passfds = spawn_from_a_spare


def _await_an_order(line):
    with line:
        order, received, *_ = socket.recv_fds(line, 4096, _MOST_DESCRIPTORS)
    if order:
        code, numbers = json.loads(order)
        _renumber(received, numbers)
        os.environ["PGAPPNAME"] = f"{os.environ['PGAPPNAME'].split()[0]}.job {os.getpid()}"
        sys.argv = ["-c", "--multiprocessing-fork"]
        try:
            exec(code, {})
        except SystemExit as ending:
            os._exit(ending.code or 0)
    os._exit(0)


def _renumber(received, numbers):
    """The order names each descriptor by the number that it has in the worker."""
    aside = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers + received) + 1) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(aside, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
