"""The options of a Qdrant mirror, and the collection that they open."""

import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit

from stocktake.core.config.section import Section
from stocktake.core.config.values import Name, Variable
from stocktake.integrations.index import Surroundings, read_settings
from stocktake.integrations.payload import PayloadFilter, filter_field
from stocktake.integrations.qdrant.collection import Collection
from stocktake.integrations.qdrant.local import QdrantFolder
from stocktake.integrations.qdrant.server import QdrantServer


def _is_a_url_or_a_folder(place: str) -> str:
    # The value is not echoed, because it may hold a password.
    if "://" not in place and not re.fullmatch(r"[\w.-]+:\d+/?", place):
        return place
    try:
        url = urlsplit(place)
        well_formed = url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.geturl().isprintable()
    except ValueError:
        well_formed = False
    if not well_formed:
        raise ValueError("must be a folder, or a URL such as http://localhost:6333")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError("takes no password or query; put the API key in the variable that `api_key_env` names")
    return place


class QdrantSettings(Section):
    qdrant: Annotated[Name, _is_a_url_or_a_folder]
    collection: Name
    api_key_env: Variable = "QDRANT_API_KEY"
    filter: PayloadFilter | None = None

    @property
    def is_server(self) -> bool:
        return "://" in self.qdrant

    def validate(self) -> None:
        if "api_key_env" in self.given and not self.is_server:
            raise ValueError("`api_key_env` has no effect on a folder")


def open_index(options: Mapping[str, Any], surroundings: Surroundings, option: str) -> Collection:
    settings = read_settings(QdrantSettings, options, option)
    point_filter = filter_field(settings.filter, option)
    if settings.is_server:
        return QdrantServer(settings.qdrant, settings.collection, settings.api_key_env, point_filter)
    return QdrantFolder(surroundings.config.path(settings.qdrant), settings.collection, point_filter)
