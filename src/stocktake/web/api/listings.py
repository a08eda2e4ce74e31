"""A list is a plain JSON array. Its headers say how long the whole is, and where the next page lies."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Request, Response

from stocktake.web.parameters import Listing
from stocktake.web.rendering import address_with

Json = dict[str, Any]  # on its way out; the route's schema decides which fields leave
_Row = TypeVar("_Row")


def paged(request: Request, response: Response, listing: Listing[_Row], to_json: Callable[[_Row], Json]) -> list[Json]:
    response.headers["X-Total-Count"] = str(listing.total)
    if listing.has_more:
        response.headers["Link"] = f'<{address_with(request, page=listing.paging.page + 1)}>; rel="next"'
    return list(map(to_json, listing.rows))
