"""A list is a plain JSON array. Its headers say how long the whole is, and where the next page lies."""

from fastapi import Request, Response

from stocktake.store.session import Record
from stocktake.web.parameters import Listing
from stocktake.web.rendering import address_with


def paged(request: Request, response: Response, listing: Listing) -> list[Record]:
    response.headers["X-Total-Count"] = str(listing.total)
    if listing.has_more:
        response.headers["Link"] = f'<{address_with(request, page=listing.paging.page + 1)}>; rel="next"'
    return listing.rows
