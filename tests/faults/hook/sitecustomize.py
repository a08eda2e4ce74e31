"""Loaded by every process of a fault run. It announces file operations to the tripwire, and changes none."""

import os
import socket
import sys

_EVENTS = frozenset({"os.scandir", "os.mkdir", "os.rename", "os.link", "os.remove"})


def _announce(event, arguments):
    if event in _EVENTS and str(arguments[0]).startswith(os.environ["FAULTS_ROOT"]):
        with socket.socket(socket.AF_UNIX) as tripwire:
            tripwire.connect(os.environ["FAULTS_STEPS"])
            tripwire.sendall(f"{os.environ['PGAPPNAME']} {event} {arguments[0]}".encode())
            tripwire.recv(1)


if "--multiprocessing-fork" in sys.orig_argv:
    os.environ["PGAPPNAME"] = f"{os.environ['PGAPPNAME'].split()[0]}.job {os.getpid()}"
sys.addaudithook(_announce)
