"""Finds the column that tells a person which row is meant."""

import re
from functools import cache

from stocktake.db.tables import Column, Table

_LONGEST_VALUE = 200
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


def singulars(word: str) -> set[str]:
    """A word, and what it may be the plural of."""
    return {word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)} - {""}


@cache
def looks_secret(name: str) -> bool:
    """Whether a column or a table of this name may hold passwords, tokens or the like."""
    return bool(_SECRET_NAME.search(words(name)))


def holds_secrets(column: Column) -> bool:
    """A number is no secret, even in a column such as `auth_user_id`."""
    return column.category != "N" and looks_secret(column.name)


def quoted(value: str, column: Column | None = None) -> str:
    """A row's value as a detail shows it: cut short, and withheld if its column may hold secrets."""
    if column and holds_secrets(column):
        return "a value"
    if len(value) > _LONGEST_VALUE:
        return f'"{value[:_LONGEST_VALUE]}..."'
    return value if value.isdigit() else f'"{value}"'


def title_column(table: Table) -> Column | None:
    if looks_secret(table.name):
        return None
    texts = [column for column in table.columns.values() if column.category == "S" and column.readable]
    by_words = {words(column.name): column for column in reversed(texts)}
    return next((by_words[title] for title in _TITLES if title in by_words), None)


def with_title(detail: str, title: str | None) -> str:
    """A unit's detail, followed by the title of its row if there is one."""
    return f'{detail} (in "{title}")' if title else detail
