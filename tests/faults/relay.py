"""Unix sockets through which Stocktake's steps pass the tripwire."""

import re
import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import ThreadingUnixStreamServer

from tests.faults.tripwire import Step

SOCKET = ".s.PGSQL.5432"


class _Server(ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def _listening(path, handle):
    with _Server(str(path), lambda client, *_: handle(client)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class Relay:
    """Passes bytes on unchanged. A client names itself, as "ACTOR PID", in its application_name."""

    def __init__(self, tripwire):
        self._tripwire = tripwire
        self._clients = {}

    def to_database(self, folder, upstream):
        folder.mkdir()
        return _listening(folder / SOCKET, lambda client: self._connect(client, upstream / SOCKET))

    def for_file_steps(self, path):
        return _listening(path, self._file_step)

    @property
    def is_idle(self):
        return not self._clients

    def cut(self, program):
        """Close every connection of a program, and return how many there were."""
        clients = [client for client, actor in self._clients.copy().items() if actor.partition(".")[0] == program]
        for client in clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        return len(clients)

    def _file_step(self, client):
        with suppress(OSError, ValueError):  # a process may be killed at any point
            actor, pid, text = client.recv(4096).split(b" ", 2)
            self._tripwire.passing(Step(actor.decode(), int(pid), text))

    def _connect(self, client, upstream):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
            greeting = client.recv(4096)
            named = re.search(rb"application_name\0(\S+) (\d+)", greeting)
            actor, pid = (named[1].decode(), int(named[2])) if named else ("", None)
            server.connect(str(upstream))
            server.sendall(greeting)
            self._clients[client] = actor
            try:
                self._pump(client, server, lambda text: self._tripwire.passing(Step(actor, pid, text)))
            finally:
                del self._clients[client]

    def _pump(self, client, server, may_pass):
        unanswered = None
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            if source is client:
                if not may_pass(unanswered := data):
                    return
                server.sendall(data)
            else:
                if unanswered and not may_pass(b"reply to " + unanswered):
                    return
                unanswered = None
                client.sendall(data)
