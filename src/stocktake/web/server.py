"""Puts the application together, listens, and serves until it is told to stop."""

import asyncio
import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError
from stocktake.web import failures, monitoring
from stocktake.web.access import require_reader
from stocktake.web.api import events as events_api
from stocktake.web.api import issues as issues_api
from stocktake.web.api import plans as plans_api
from stocktake.web.api import registries as registries_api
from stocktake.web.api.schemas import Failure
from stocktake.web.database import ServedStore, open_bounded_store
from stocktake.web.gate import Exposure, Gate, host_name, parse_names
from stocktake.web.pages import api_index, events, issues, login, plans, registries
from stocktake.web.parameters import refuse_unknown_parameters
from stocktake.web.rendering import compile_templates

log = logging.getLogger(__name__)
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request is malformed, not allowed, or refused."},
    503: {"model": Failure, "description": "A database or another source is not answering."},
}


def create_app(store: ServedStore, exposure: Exposure) -> FastAPI:
    app = FastAPI(
        title="Stocktake",
        version=version("stocktake"),
        openapi_url=None,  # FastAPI's own route would need no token, and its viewers load from a CDN
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.store, app.state.exposure, app.state.filter_choices = store, exposure, issues.FilterChoices()
    app.add_middleware(Gate, exposure=exposure)
    for kind in failures.HANDLED:
        app.add_exception_handler(kind, failures.explain)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.include_router(login.router, include_in_schema=False)
    readers_only = [Depends(require_reader)]
    for pages in (registries, issues, plans, events, api_index):
        app.include_router(pages.router, dependencies=readers_only, include_in_schema=False)
    strict = [*readers_only, Depends(refuse_unknown_parameters)]
    for api in (registries_api, issues_api, plans_api, events_api):
        app.include_router(api.router, prefix="/api", dependencies=strict, responses=_FAILURES)
    app.include_router(monitoring.router, dependencies=readers_only)
    compile_templates()
    return app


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
