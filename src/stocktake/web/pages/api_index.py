"""The OpenAPI document, and a page that lists what is in it."""

from collections import defaultdict

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from stocktake.web.rendering import page

router = APIRouter()


@router.get("/api/openapi.json")
def document(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@router.get("/api")
def index(request: Request) -> Response:
    groups = defaultdict(list)
    for path, methods in request.app.openapi()["paths"].items():
        for method, operation in methods.items():
            groups[operation["tags"][0]].append({"method": method.upper(), "path": path, "parameters": []} | operation)
    return page(request, "api", groups=groups)
