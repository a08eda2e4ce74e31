"""Opens a collection."""

from collections.abc import Mapping
from typing import Any

from stocktake.integrations.index import Surroundings, read_settings
from stocktake.integrations.payload import filter_field
from stocktake.integrations.qdrant.collection import Collection
from stocktake.integrations.qdrant.local import QdrantFolder
from stocktake.integrations.qdrant.server import QdrantServer
from stocktake.integrations.qdrant.settings import QdrantSettings


def open_index(options: Mapping[str, Any], surroundings: Surroundings, option: str) -> Collection:
    settings = read_settings(QdrantSettings, options, option)
    point_filter = filter_field(settings.filter, option)
    if settings.is_server:
        return QdrantServer(settings.qdrant, settings.collection, settings.api_key_env, point_filter)
    return QdrantFolder(surroundings.config.path(settings.qdrant), settings.collection, point_filter)
