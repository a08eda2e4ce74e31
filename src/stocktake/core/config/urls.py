"""Database URLs. They hold secrets, so they come from the environment and are never printed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DatabaseUrl:
    """A connection string, and what to call it in a message. Empty text leaves all to libpq's own settings."""

    text: str = field(repr=False)
    variable: str
    purpose: str


@dataclass(frozen=True)
class Urls:
    watched: DatabaseUrl
    store: DatabaseUrl
    cleanup: DatabaseUrl

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Urls":
        def first_set(purpose: str, *variables: str) -> DatabaseUrl:
            for variable in (*variables, "STOCKTAKE_DATABASE_URL", "DATABASE_URL"):
                if text := environment.get(variable, "").strip():
                    return DatabaseUrl(text, variable, purpose)
            return DatabaseUrl("", "STOCKTAKE_DATABASE_URL", purpose)

        return cls(
            first_set("the watched database"),
            first_set("the store", "STOCKTAKE_STORE_URL"),
            first_set("the database for cleanup", "STOCKTAKE_CLEANUP_URL"),
        )
