"""Turns each failure into a status and one sentence: a page for people, JSON for programs."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from stocktake.core.errors import ConfigError, NotFound, Refused, StocktakeError, describe_bug
from stocktake.core.text import printable
from stocktake.web.access import known_visitor
from stocktake.web.addresses import typed_in_form, way_back
from stocktake.web.database import NoStoreYet
from stocktake.web.rendering import own_address, page, see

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
        response = _ask_to_sign_in(request)
    elif isinstance(error, NoStoreYet):
        response = page(request, "waiting", status)
    else:
        heading, back = _HEADINGS.get(status, "Request refused"), way_back(request)
        typed = typed_in_form(request)
        response = page(
            request, "failure", status, code=status, heading=heading, message=message, here=back, typed=typed
        )
    response.headers.update(getattr(error, "headers", None) or {})
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers["Retry-After"] = "10"
    return response


def _ask_to_sign_in(request: Request) -> Response:
    problem = known_visitor(request).why_signed_out
    if request.scope["path"] == "/logout":
        return see("/")
    if request.method != "POST":
        return page(request, "login", HTTPStatus.UNAUTHORIZED, next=own_address(request), problem=problem)
    problem = f"{problem or 'You are signed out.'} Nothing was done. Sign in to go back to the page, and decide again."
    back, typed = way_back(request), typed_in_form(request)
    return page(request, "login", HTTPStatus.UNAUTHORIZED, next=back, here=back, problem=problem, typed=typed)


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
        case NoStoreYet():
            return 503, str(error)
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
