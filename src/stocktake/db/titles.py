"""Finds the column that tells a person which row is meant."""

import re

from stocktake.db.tables import Column, Table

_TITLES = (
    *("title", "headline", "subject", "display name", "name", "label", "caption"),
    *("filename download", "original filename", "original name", "upload name", "slug"),
)
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|credential|(api|access|licen[cs]e) ?key"
    r"|\b(pass|pwd?|pin|otp|totp|mfa|tfa|hash|salt|digest|signature|session|cookie|auth|private)s?\b"
)


def words(name: str) -> str:
    """`displayName2` and `display_name` both read `display name`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).lower().strip()


def looks_secret(name: str) -> bool:
    """Whether a column or a table of this name may hold passwords, tokens or the like."""
    return bool(_SECRET_NAME.search(words(name)))


def title_column(table: Table) -> Column | None:
    if looks_secret(table.name):
        return None
    texts = [column for column in table.columns.values() if column.category == "S" and column.readable]
    by_words = {words(column.name): column for column in reversed(texts)}
    return next((by_words[title] for title in _TITLES if title in by_words), None)


def with_title(detail: str, title: str | None) -> str:
    """A unit's detail, followed by the title of its row if there is one."""
    return f'{detail} (in "{title}")' if title else detail
