"""Signing in with a token, and signing out."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from stocktake.web import tokens
from stocktake.web.access import Anyone, cookie_name, identify, require_own_form
from stocktake.web.database import writing
from stocktake.web.rendering import page, see

router = APIRouter(dependencies=[Depends(identify)])


@router.get("/login")
def form(request: Request, next: str = "/") -> Response:
    return page(request, "login", next=_on_this_site(next))


@router.post("/login")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/") -> Response:
    with writing(request) as transaction:
        owner = tokens.owner_of_token(transaction, token)
        session = owner and tokens.open_session(transaction, owner)
    if not session:
        problem = "This token is unknown, or has been revoked."
        return page(request, "login", 401, next=_on_this_site(next), problem=problem)
    response = see(_on_this_site(next))
    # Behind a proxy the server sees plain HTTP, and only the browser's Origin tells that it used TLS.
    over_tls = request.headers.get("origin", "").startswith("https://")
    lifetime = int(tokens.SESSION_KEPT.total_seconds())
    response.set_cookie(cookie_name(request), session, lifetime, secure=over_tls, httponly=True, samesite="lax")
    return response


@router.post("/logout", dependencies=[Depends(require_own_form)])
def sign_out(request: Request, visitor: Anyone) -> Response:
    with writing(request) as transaction:
        tokens.close_session(transaction, visitor.session or "")
    response = see("/")
    response.delete_cookie(cookie_name(request))
    return response


def _on_this_site(address: str) -> str:
    """Browsers take `//host` and `/\\host` for another site, and drop tabs and line breaks before they look."""
    return address if re.fullmatch(r"/(?![/\\]|login)[!-~]*", address) else "/"
