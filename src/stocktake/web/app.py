"""Puts the application together."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from stocktake.web import failures, monitoring
from stocktake.web.access import require_reader
from stocktake.web.api import events as events_api
from stocktake.web.api import issues as issues_api
from stocktake.web.api import plans as plans_api
from stocktake.web.api import registries as registries_api
from stocktake.web.api.schemas import Failure
from stocktake.web.database import ServedStore
from stocktake.web.exposure import Exposure
from stocktake.web.gate import Gate
from stocktake.web.pages import api_index, events, issues, jobs, login, plans, registries
from stocktake.web.parameters import refuse_unknown_parameters
from stocktake.web.rendering import compile_templates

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
    for pages in (registries, issues, plans, events, jobs, api_index):
        app.include_router(pages.router, dependencies=readers_only, include_in_schema=False)
    strict = [*readers_only, Depends(refuse_unknown_parameters)]
    for api in (registries_api, issues_api, plans_api, events_api):
        app.include_router(api.router, prefix="/api", dependencies=strict, responses=_FAILURES)
    app.include_router(monitoring.router, dependencies=readers_only)
    compile_templates()
    return app
