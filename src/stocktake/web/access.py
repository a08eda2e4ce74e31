"""Who may read and who may write. Programs show a token; browsers show a session and a form's proof."""

import hmac
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from stocktake.web import tokens
from stocktake.web.database import writing
from stocktake.web.tokens import TokenOwner

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="From `stocktake tokens create`.")
_HOW = "Send it as `Authorization: Bearer TOKEN`."


@dataclass(frozen=True)
class Visitor:
    owner: TokenOwner | None = None
    session: str | None = field(default=None, repr=False)
    may_read: bool = False
    why_signed_out: str | None = None  # for a browser whose session has ended

    @property
    def may_decide(self) -> bool:
        """Whether pages offer their forms."""
        return bool(self.session and self.owner and self.owner.may_write)

    @property
    def proof(self) -> str:
        """What a form sends back. Another site can make a browser send the cookie, but cannot know this."""
        return hmac.new(self.session.encode(), b"form", "sha256").hexdigest() if self.session else ""


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, and two servers must not sign each other out."""
    return f"stocktake_{request.scope['server'][1]}"


def known_visitor(request: Request) -> Visitor:
    """The visitor, as far as the request has got."""
    visitor: Visitor = getattr(request.state, "visitor", Visitor())
    return visitor


def identify(request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Visitor:
    is_local = request.app.state.exposure.reads_freely(request)
    request.state.visitor = visitor = Visitor(may_read=is_local)
    if bearer:
        with writing(request) as transaction:
            owner = tokens.owner_of_token(transaction, bearer.credentials)
        if owner is None:
            raise unauthorized("This token is unknown, or has been revoked.")
        visitor = Visitor(owner, may_read=True)
    elif session := request.cookies.get(cookie_name(request)):
        with writing(request) as transaction:
            if owner := tokens.owner_of_session(transaction, session):
                visitor = Visitor(owner, session, may_read=True)
            else:
                visitor = Visitor(may_read=is_local, why_signed_out=tokens.why_session_ended(transaction, session))
    request.state.visitor = visitor
    return visitor


Anyone = Annotated[Visitor, Depends(identify)]


def unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def require_reader(visitor: Anyone) -> None:
    if not visitor.may_read:
        raise unauthorized(f"Reading from here needs a token. {_HOW}")


async def _program_approver(visitor: Anyone) -> str:
    if visitor.owner is None or visitor.session:
        raise unauthorized(f"This needs a token with the approver role. {_HOW}")
    return _approver_name(visitor.owner)


async def require_own_form(visitor: Anyone, proof: Annotated[str, Form()] = "") -> TokenOwner:
    if visitor.owner is None or visitor.session is None:
        raise unauthorized("Sign in first.")
    if not hmac.compare_digest(proof.encode(errors="replace"), visitor.proof.encode()):
        raise HTTPException(403, "This form is out of date, or is not Stocktake's own. Reload the page and try again.")
    return visitor.owner


async def _form_approver(owner: Annotated[TokenOwner, Depends(require_own_form)]) -> str:
    return _approver_name(owner)


def _approver_name(owner: TokenOwner) -> str:
    if not owner.may_write:
        raise HTTPException(403, f"The token of {owner.name} may only read. This needs the approver role.")
    return owner.name


# Each gives the name for the audit log.
ProgramApprover = Annotated[str, Depends(_program_approver)]
FormApprover = Annotated[str, Depends(_form_approver)]
