"""What addresses and forms carry: any name, the globs that were ticked, and the way back after a refusal."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from urllib.parse import parse_qsl, quote, unquote, unquote_to_bytes

from fastapi import Request

from stocktake.core.units import file_path

TYPED = "typed"  # the parameter of a page's address that fills in its forms
_FIELDS = {"until": 10, "reason": 1000}  # with their lengths; consent to a large plan has to be given again
# Browsers resolve `.` and `..` even when they are percent-encoded, so these get a `~` in front.
_DOTS = re.compile(r"~*\.\.?")


def segment(name: object) -> str:
    text = str(name)
    return f"~{text}" if _DOTS.fullmatch(text) else quote(text, safe=":")


def name_in(part: str) -> str:
    """The reverse of `segment`."""
    return part.removeprefix("~") if _DOTS.fullmatch(part) else unquote(part)


def routed_path(raw_path: bytes) -> str:
    """The path with its parts still encoded, so that a slash or a line break in a name cannot steer the router."""
    return "/".join(quote(unquote_to_bytes(part), safe=":") for part in raw_path.split(b"/"))


def way_back(request: Request) -> str:
    """A form's address is that of its page, and one more part."""
    path = request.scope["path"] if request.method == "POST" else ""
    form = re.fullmatch(r"(/(?:issues|plans|registries|jobs)/.+)/\w+", path)
    if form is None:
        return "/events" if path.startswith("/jobs/") else "/"
    if not (typed := typed_in_form(request)):
        return form[1]
    # Percent-encoded, a long reason in another alphabet would not fit an address.
    encoded = "\n".join(typed.get(name, "").replace("\n", " ") for name in _FIELDS).encode()
    return f"{form[1]}?{TYPED}={urlsafe_b64encode(encoded).decode().rstrip('=')}"


def typed_in_form(request: Request) -> dict[str, str]:
    fields = parse_qsl(getattr(request.state, "body", b"").decode(errors="replace"))
    return {name: value[: _FIELDS[name]] for name, value in fields if name in _FIELDS}


def typed_before(request: Request) -> dict[str, str]:
    try:
        encoded = urlsafe_b64decode(request.query_params.get(TYPED, "") + "==").decode()
    except ValueError:
        encoded = ""
    return dict.fromkeys(_FIELDS, "") | dict(zip(_FIELDS, encoded.split("\n"), strict=False))


def exact_glob(unit: str) -> str:
    """A line of `ignore` that names this unit alone. Such a line would lose bare white space at its end."""
    path = file_path(unit).removeprefix("./").removeprefix("/")
    escaped = re.sub(r"[\\*?\[\]]", r"\\\g<0>", path)
    return "/" + re.sub(r"\s\Z", r"[\g<0>]", escaped)


def packed(glob: str) -> str:
    """A glob as a form's value. Pages spell out control characters, and browsers change line breaks."""
    return quote(glob, safe="/*", errors="surrogateescape")


def unpacked(value: str) -> str:
    return unquote(value, errors="surrogateescape")
