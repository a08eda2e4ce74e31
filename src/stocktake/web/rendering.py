"""Renders pages and downloads. Whatever came from a user stays text in both."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from stocktake.cleanup.standing import action_title
from stocktake.core import groups, wording
from stocktake.core.conditions import CONDITIONS
from stocktake.core.errors import StocktakeError
from stocktake.core.measured import WHEREABOUTS
from stocktake.core.packing import batches
from stocktake.core.text import csv_lines, plural, printable, rough_size, roughly, size
from stocktake.store.issues.blind_spots import blind_spots, is_hidden
from stocktake.store.issues.history import today
from stocktake.store.issues.surface import PLAIN_FIGURES
from stocktake.store.session import Transaction
from stocktake.web import labels, sparkline
from stocktake.web.access import known_visitor
from stocktake.web.addresses import TYPED, exact_glob, packed, segment, typed_before

_DASH = "–"
_SENTENCE_WITH_A_DECISION = re.compile(r"(?:^|(?<=\.) )[^.`]*`stocktake (?:plans propose|events retry) [^`]*`[^.`]*\.")
_OR_WITH_AN_OPTION = re.compile(r", or with `--[^`]*`")
_THEN_SCAN = re.compile(r"(?:, then|\. Then) run `stocktake scan`\.")


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    def link(**changes: object) -> str:
        return address_with(request, **changes)

    common = {
        "visitor": known_visitor(request),
        "path": request.scope["path"],
        "here": own_address(request),
        "link": link,
        "typed": typed_before(request),
        "blind_spots": (),
        "site_name": request.app.state.store.config.site.name if known_visitor(request).may_read else None,
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(common | values), status)


def page_of_results(request: Request, transaction: Transaction, template: str, /, **values: object) -> HTMLResponse:
    """A page that shows what scans found. It opens with what they could not see."""
    return page(request, template, **{"blind_spots": blind_spots(transaction)} | values)


def own_address(request: Request) -> str:
    return address_with(request)


def address_with(request: Request, **changes: object) -> str:
    """This page's address with some parameters changed. None removes one."""
    values = {
        name: value for name, value in {**request.query_params, TYPED: None, **changes}.items() if value is not None
    }
    path = "/" + request.scope["path"].lstrip("/")
    return f"{path}?{urlencode(values)}" if values else path


def see(address: str) -> RedirectResponse:
    """The answer to a form, so that reloading the page does not send it again."""
    return RedirectResponse(address, 303)


def download(name: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> StreamingResponse:
    lines = csv_lines(itertools.chain([header], rows))
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:100]
    disposition = f'attachment; filename="{stem}.csv"'
    return StreamingResponse(_chunks(lines), media_type="text/csv", headers={"Content-Disposition": disposition})


def _chunks(lines: Iterable[str]) -> Iterator[str]:
    yield "\ufeff"  # without the byte-order mark, Excel reads UTF-8 in the machine's legacy encoding
    try:
        yield from map("".join, batches(lines, 5000))
    except StocktakeError as error:
        # Raising breaks off the transfer. Through an HTTP/1.0 proxy that looks like its end, so the file says it too.
        yield from csv_lines([[f"INCOMPLETE: {error}"]])
        raise


def _as_text(value: object) -> object:
    if value is None:
        return _DASH
    return printable(value) if type(value) is str else value


def _figure(value: object) -> object:
    return f"{value:,}" if type(value) is int else value


def _clock(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M %Z")


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"


def _days_ago(days: int) -> date:
    return today() - timedelta(days)


def _ago(moment: datetime) -> str:
    span = datetime.now(UTC) - moment
    if abs(span.total_seconds()) < 5:
        return "just now"
    return f"{roughly(span)} ago" if span.total_seconds() > 0 else f"in {roughly(-span)}"


def _prose(sentence: str) -> Markup:
    """Stocktake's messages put commands and options in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(sentence)))))


def _advice(text: str) -> Markup:
    """A page has a button or a link where the command line names a command, and scans come by themselves."""
    text = _SENTENCE_WITH_A_DECISION.sub("", text)
    text = _OR_WITH_AN_OPTION.sub("", text)
    return _prose(_THEN_SCAN.sub(". The next scan checks it again.", text).strip())


def _verbatim(value: object) -> Markup:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return escape("\n".join(map(printable, text.split("\n"))))


_TEMPLATES = Environment(
    loader=PackageLoader("stocktake.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {
    "words": wording,
    "labels": labels,
    "conditions": CONDITIONS,
    "sparkline": sparkline,
    "hidden": is_hidden,
    "plain_figures": PLAIN_FIGURES,
    "whereabouts": WHEREABOUTS,
}
_TEMPLATES.filters |= {
    "figure": _figure,
    "clock": _clock,
    "ago": _ago,
    "prose": _prose,
    "advice": _advice,
    "verbatim": _verbatim,
    "segment": segment,
    "plural": plural,
    "roughly": roughly,
    "size": size,
    "rough_size": rough_size,
    "exact_glob": exact_glob,
    "packed": packed,
    "dates": groups.dates,
    "day": _day,
    "days_ago": _days_ago,
    "action_title": action_title,
}


def compile_templates() -> None:
    """Spares the first visitor the wait."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)
