"""Listens, and serves until it is told to stop."""

import asyncio
import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from stocktake.config.settings import Config
from stocktake.errors import ConfigError
from stocktake.web.app import create_app
from stocktake.web.database import open_bounded_store
from stocktake.web.exposure import Exposure, host_name, parse_names

log = logging.getLogger(__name__)


def serve(
    config: Config,
    host: str = "127.0.0.1",
    port: int = 8470,
    on_ready: Callable[[str], object] | None = None,
    *,
    allowed_hosts: Iterable[str] = (),
) -> None:
    """Block until SIGINT or SIGTERM. `on_ready` gets the URL once requests are answered. Port 0 takes a free one."""
    names = parse_names(allowed_hosts)
    with open_bounded_store(config) as store, listen(host, port) as listener:
        address = ipaddress.ip_address(listener.getsockname()[0])
        if not address.is_loopback and (own_name := host_name(host)):
            names |= {own_name}
        exposure = Exposure(address.is_loopback, names)
        if not exposure.is_private:
            log.warning("Every request needs a token: see `stocktake tokens create --help`.")
        server = Server(create_app(store, exposure), lambda: on_ready and on_ready(url_of(listener)))
        with _stopped_by_signals(server):
            server.run([listener])


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, on_ready: Callable[[], object]) -> None:
        super().__init__(_settings(app))
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        await asyncio.to_thread(self._on_ready)  # in a thread, so that it may make a request itself


def _settings(app: FastAPI) -> uvicorn.Config:
    # Uvicorn would log tracebacks, whose messages may hold secrets. `failures` logs what went wrong.
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    logging.getLogger("uvicorn").propagate = False
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=512)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno in (errno.EADDRINUSE, errno.EACCES):
            why = "already in use" if error.errno == errno.EADDRINUSE else "closed to this user"
            raise ConfigError(f"Port {port} is {why}. Choose another with --port.") from error
        raise ConfigError(f"Cannot listen on '{host}': --host takes an address of this machine.") from error
    # Connections inherit this. Without it, a small response waits some 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _stopped_by_signals(server: Server) -> Iterator[None]:
    """Uvicorn raises a signal again once it has stopped, which would otherwise end the caller too."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, server.handle_exit) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
