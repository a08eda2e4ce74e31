"""Leads a person whose form was refused back to its page, with what they had typed."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from urllib.parse import parse_qsl

from fastapi import Request

TYPED = "typed"  # the parameter of a page's address that fills in its forms
_FIELDS = {"until": 10, "reason": 1000}  # with their lengths; consent to a large plan has to be given again


def way_back(request: Request) -> str:
    """A form's address is that of its page, and one more part."""
    path = request.scope["path"] if request.method == "POST" else ""
    form = re.fullmatch(r"(/(?:issues|plans|registries|jobs)/.+)/\w+", path)
    if form is None:
        return "/events" if path.startswith("/jobs/") else "/"
    if not (typed := typed_in_form(request)):
        return form[1]
    # Percent-encoded, a long reason in another alphabet would not fit an address.
    packed = "\n".join(typed.get(name, "").replace("\n", " ") for name in _FIELDS).encode()
    return f"{form[1]}?{TYPED}={urlsafe_b64encode(packed).decode().rstrip('=')}"


def typed_in_form(request: Request) -> dict[str, str]:
    fields = parse_qsl(getattr(request.state, "body", b"").decode(errors="replace"))
    return {name: value[: _FIELDS[name]] for name, value in fields if name in _FIELDS}


def typed_before(request: Request) -> dict[str, str]:
    try:
        packed = urlsafe_b64decode(request.query_params.get(TYPED, "") + "==").decode()
    except ValueError:
        packed = ""
    return dict.fromkeys(_FIELDS, "") | dict(zip(_FIELDS, packed.split("\n"), strict=False))
