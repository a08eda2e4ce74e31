"""Loaded by every process of a fault run. It announces file and bucket operations, and changes none."""

import os
import socket
import sys

_EVENTS = frozenset({"os.scandir", "os.mkdir", "os.rename", "os.link", "os.remove"})


def _step(event, arguments):
    """The operation and its path, if this event is one."""
    if event == "http.client.send" and isinstance(arguments[1], bytes):
        method, _, rest = arguments[1][:1000].partition(b" HTTP/")[0].decode(errors="replace").partition(" ")
        return f"s3.{method}", rest
    if event == "open" and arguments[2] & os.O_WRONLY:
        return "os.write", str(arguments[0])
    return (event, str(arguments[0])) if event in _EVENTS else None


def _announce(event, arguments):
    if (step := _step(event, arguments)) and step[1].startswith(os.environ["FAULTS_ROOT"]):
        with socket.socket(socket.AF_UNIX) as tripwire:
            tripwire.connect(os.environ["FAULTS_STEPS"])
            tripwire.sendall(" ".join([os.environ["PGAPPNAME"], *step]).encode())
            tripwire.recv(1)


if "--multiprocessing-fork" in sys.orig_argv:
    os.environ["PGAPPNAME"] = f"{os.environ['PGAPPNAME'].split()[0]}.job {os.getpid()}"
sys.addaudithook(_announce)
