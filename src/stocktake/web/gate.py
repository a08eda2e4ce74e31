"""What every request passes first: the checks on its host, origin and size."""

import asyncio
import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stocktake.core.errors import ConfigError
from stocktake.web.addresses import routed_path
from stocktake.web.failures import explain

MAX_BODY_BYTES = 64 * 1024
MAX_URL_BYTES = 8 * 1024
_BODY_SECONDS = 10
_HEADERS = {
    # No page has a script, so even markup that slipped through could not run one.
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "cf-connecting-ip")


@dataclass(frozen=True)
class Exposure:
    on_loopback: bool = True
    names: frozenset[str] = frozenset()

    @property
    def is_private(self) -> bool:
        """Giving the server a name says that others reach it, if only through a proxy."""
        return self.on_loopback and not self.names

    def answers_to(self, host_header: str) -> bool:
        """An unknown name may be one that a hostile page has pointed at this address. An address cannot be."""
        name = host_name(host_header)
        if name is None:
            return False
        if name == "localhost" or name in self.names:
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or not self.on_loopback
        except ValueError:
            return False

    def reads_freely(self, request: Request) -> bool:
        # Left to its defaults, nginx rewrites Host and adds no header, but speaks HTTP/1.0, which no browser does.
        proxied = request.scope["http_version"] == "1.0" or any(
            name.startswith(_PROXY_HEADERS) for name in request.headers
        )
        return self.is_private and not proxied

    def is_cross_site(self, request: Request) -> bool:
        """Whether a browser says that another site, or another port of this one, made the request."""
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        if (origin := request.headers.get("origin")) is None:
            return False
        try:
            source = urlsplit(origin.lower()).netloc
        except ValueError:
            return True
        return source != request.headers["host"].lower() and source not in self.names


def host_name(host: str) -> str | None:
    """The name or address in a Host header."""
    found = _HOST.fullmatch(host.lower())
    return found and (found["address"] or found["name"])


def parse_names(hosts: Iterable[str]) -> frozenset[str]:
    names = set()
    for host in hosts:
        if (name := host_name(host)) is None:
            raise ConfigError("--allow-host takes one host name, such as stocktake.example.org: no URL, no wildcard.")
        names.add(name)
    return frozenset(names)


class Gate:
    def __init__(self, app: ASGIApp, exposure: Exposure) -> None:
        self._app = app
        self._exposure = exposure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"cache-control": caching})
            await send(message)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        scope = {**scope, "path": routed_path(scope["raw_path"])}
        request = Request(scope, receive)
        try:
            self._check(request)
            request.state.body = await _body(request)  # a refusal gives back what a person typed
            unread = [{"type": "http.request", "body": request.state.body}]
        except HTTPException as refusal:
            await explain(request, refusal)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return
        else:
            # Uptime monitors send HEAD. The server leaves the body out by itself.
            method = "GET" if request.method == "HEAD" else request.method
            await self._app({**scope, "method": method}, replay, send_with_headers)

    def _check(self, request: Request) -> None:
        path, query = request.scope["raw_path"], request.scope["query_string"]
        if not self._exposure.answers_to(request.headers.get("host", "")):
            raise HTTPException(
                400, "This server does not answer to that host name. Start it with `--allow-host NAME`."
            )
        if len(path) + len(query) > MAX_URL_BYTES:
            raise HTTPException(414, f"The address is longer than the limit of {MAX_URL_BYTES // 1024} KiB.")
        if b"%00" in path or b"%00" in query:
            raise HTTPException(400, "The address holds a NUL character.")
        if request.method not in ("GET", "HEAD") and self._exposure.is_cross_site(request):
            raise HTTPException(403, "This request came from another site, so it was not carried out.")


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The request is larger than the limit of {MAX_BODY_BYTES // 1024} KiB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = b""
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The request did not arrive within {_BODY_SECONDS} seconds.") from None
    return body
