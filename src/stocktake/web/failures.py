"""Turns each failure into a status and one sentence: a page for people, JSON for programs."""

import logging
import re
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from stocktake.errors import ConfigError, NotFound, Refused, StocktakeError, describe_bug
from stocktake.text import printable
from stocktake.web.access import known_visitor
from stocktake.web.rendering import own_address, page

log = logging.getLogger(__name__)
HANDLED = (HTTPException, RequestValidationError, StocktakeError, Exception)

_FOR_PROGRAMS = ("/api/", "/metrics", "/health")
_STOCK_PHRASES = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This address does not take that method.",
}
_HEADINGS = {404: "Not found", 409: "Not done", 500: "Something went wrong", 503: "Unavailable for now"}


def explain(request: Request, error: Exception) -> Response:
    status, message = _diagnose(request, error)
    response: Response
    if request.scope["path"] == "/health" and status == HTTPStatus.SERVICE_UNAVAILABLE:
        response = JSONResponse({"ok": False, "failing": [{"code": "(store)", "reason": printable(message)}]}, status)
    elif request.scope["path"].startswith(_FOR_PROGRAMS):
        response = JSONResponse({"detail": printable(message)}, status)
    elif status == HTTPStatus.UNAUTHORIZED:
        response = page(
            request, "login", status, next=own_address(request) if request.method == "GET" else _way_back(request)
        )
    else:
        heading = _HEADINGS.get(status, "Request refused")
        response = page(
            request, "failure", status, heading=heading, message=message, code=status, back=_way_back(request)
        )
    response.headers.update(getattr(error, "headers", None) or {})
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers["Retry-After"] = "10"
    return response


def _way_back(request: Request) -> str:
    """A form's address is that of its page, and one more part."""
    form = re.fullmatch(r"(/(?:issues|plans|registries)/.+)/\w+", request.scope["path"])
    return form[1] if form and request.method == "POST" else "/"


def _diagnose(request: Request, error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, _STOCK_PHRASES.get(error.detail, error.detail)
        case RequestValidationError():
            return 422, _first_problem(error)
        case RuntimeError(__cause__=StocktakeError() as cause):  # how Starlette reports a download that broke off
            return _diagnose(request, cause)
        case NotFound():
            return 404, str(error)
        case Refused():
            return 409, str(error)
        case ConfigError():
            return 422, str(error)
        case StocktakeError():
            log.warning("%s", printable(str(error)))
            # The cause names hosts and roles, which are not for strangers.
            return 503, str(error) if known_visitor(request).may_read else "The store's database is not answering."
    log.error("%s", describe_bug(error))
    return 500, "Stocktake met an internal error. The server's log says where."


def _first_problem(error: RequestValidationError) -> str:
    """The value is not echoed, because it may be a token."""
    problem = error.errors()[0]
    if problem["type"] == "json_invalid" or tuple(problem["loc"]) == ("body",):
        return "The body must be a JSON object, sent with `Content-Type: application/json`."
    return f"{problem['loc'][1]}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
