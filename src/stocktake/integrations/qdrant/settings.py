"""The options of a Qdrant mirror."""

import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from stocktake.config.values import Name, Section, Variable
from stocktake.integrations.payload import PayloadFilter


class QdrantSettings(Section):
    qdrant: Name
    collection: Name
    api_key_env: Variable = "QDRANT_API_KEY"
    filter: PayloadFilter | None = None

    @property
    def is_server(self) -> bool:
        return "://" in self.qdrant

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
    def _api_key_has_an_effect(self) -> Self:
        if "api_key_env" in self.model_fields_set and not self.is_server:
            raise ValueError("`api_key_env` has no effect on a folder")
        return self
