"""A registry's `mirror`."""

import re
from datetime import timedelta
from typing import Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from stocktake.config.values import Duration, Name, Section, Sql, Variable


class VersionSettings(Section):
    column: Name
    mirror: Name


class MirrorSettings(Section):
    qdrant: Name | None = None
    table: Name | None = None
    collection: Name | None = None
    api_key_env: Variable = "QDRANT_API_KEY"
    key: Name | None = None
    where: Sql | None = None
    version: VersionSettings | None = None
    chunks: Name | None = None
    changed: Name | None = None
    grace: Duration = timedelta(minutes=10)

    @field_validator("qdrant")
    @classmethod
    def _is_a_url_or_a_folder(cls, place: str) -> str:
        # The value is not echoed, because it may hold a password.
        if "://" not in place and not re.fullmatch(r"[\w.-]+:\d+/?", place):
            return place
        try:
            url = urlsplit(place)
            well_formed = (
                url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.geturl().isprintable()
            )
        except ValueError:
            well_formed = False
        if not well_formed:
            raise ValueError("must be a folder, or a URL such as http://localhost:6333")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("takes no password or query; put the API key in the variable that `api_key_env` names")
        return place

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.qdrant is None) == (self.table is None):
            raise ValueError("a mirror takes either `qdrant` or `table`")
        if self.qdrant and not self.collection:
            raise ValueError("a Qdrant mirror needs `collection`")
        return self


Mirrors = MirrorSettings
