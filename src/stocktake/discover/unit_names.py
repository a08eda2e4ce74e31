"""Chooses what names a row in reports, where its table's key cannot."""

from collections.abc import Sequence

from stocktake.core.config.blocks import one_or_list
from stocktake.core.text import some_of
from stocktake.db.tables import Table, looks_secret, words
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft

_SECRET_KEYS = ("sid", "nonce", "jti", "auth code", "authorization code")


def is_secret(table: Table, columns: Sequence[str]) -> bool:
    """Whether these columns may hold session keys or tokens. A number that counts rows is no secret."""

    def may_be(name: str) -> bool:
        # A digest is what applications store in place of a secret, and what many name their files by.
        own_words = words(name).replace("hash", "").replace("digest", "")
        if looks_secret(own_words) or own_words in _SECRET_KEYS:
            return True
        return hints.holds_secrets(table.name) and len(columns) == 1

    return any(may_be(name) for name in columns if table.columns[name].category != "N")


def safe_key(database: Database, table: Table) -> Sequence[str] | None:
    """The columns that name a row: none where a report names it by the value at fault. None if they are all secret."""
    if table.key and not is_secret(table, table.key):
        return table.key
    unique = (key for key in database.unique_columns(table) if all(table.columns[name].readable for name in key))
    if key := next((key for key in unique if not is_secret(table, key)), None):
        return key
    return None if table.key or hints.holds_secrets(table.name) else _unique_in_the_sample(database, table)


def has_only_secret_keys(database: Database, table: Table) -> bool:
    may_be = is_secret(table, table.key) if table.key else hints.holds_secrets(table.name)
    return may_be and safe_key(database, table) is None


def _unique_in_the_sample(database: Database, table: Table) -> Sequence[str]:
    for number, (name, column) in enumerate(table.columns.items()):
        is_first_and_own = number == 0 and hints.is_identifier(name) and not database.reference(table, name)
        is_an_id = is_first_and_own or words(name) in ("id", "uuid", "guid")
        if is_an_id and column.readable and not is_secret(table, [name]) and database.seems_unique(table, name):
            return [name]
    return ()


def add_keys(draft: Draft, database: Database) -> None:
    """Gives each registry with rules a `key` where it needs one, and takes its rules away where none is safe."""
    secret = []
    for registry in draft.registries.values():
        if registry.table and registry.parts and not registry.catalogued:
            key = safe_key(database, registry.table)
            if key is None:
                if registry.has_rules:
                    secret.append(registry.code)
                registry.parts.clear()
            elif key and tuple(key) != registry.table.key and registry.has_rules and not registry.head.strings("key"):
                registry.head.set("key", one_or_list(key), "names a row in reports")
    if secret:
        draft.attention.append(
            f"These tables are only counted, as their keys may be secrets that a report would show: {some_of(secret)}."
        )
