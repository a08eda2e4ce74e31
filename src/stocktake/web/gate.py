"""What every request passes first: the checks on its host, origin and size."""

import asyncio

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stocktake.web.addresses import routed_path
from stocktake.web.exposure import Exposure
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
