"""What the links in a column of content lead to, by one `links` rule."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from psycopg.sql import SQL, Composable

from stocktake.core.config.registry import LinkSettings
from stocktake.core.errors import ConfigError
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Column, Table
from stocktake.files.link_parser import Link, links_in, spellings

CHUNK_ROWS = 100  # content can be large


def content_column(table: Table, rule: LinkSettings, option: str) -> Column:
    column = table.column(rule.column, option)
    if column.category not in "SA" and column.base_type not in ("json", "jsonb", "xml"):
        raise ConfigError(f"{option}: '{column.name}' is of type {column.declared_type}, which holds no links.")
    return column


def marker(rule: LinkSettings) -> str:
    """Text that every link of this rule holds, however the content escapes it. It may be empty."""
    words: list[str] = re.findall("[A-Za-z0-9]+", rule.prefix)
    return max(words, key=len, default="")


def content_sql(column: Column, markers: Sequence[str]) -> Composable:
    """A column as text, or NULL if it holds none of the markers, so that PostgreSQL need not send it."""
    text = SQL("to_json({})::text" if column.category == "A" else "{}::text").format(column.sql)
    # A nondeterministic collation refuses to search for a substring.
    holds = SQL(" OR ").join(SQL('strpos({} COLLATE "C", {}) > 0').format(text, each) for each in markers)
    return SQL("(CASE WHEN {} THEN {} END)").format(holds, text)


def links_of(rule: LinkSettings, text: str) -> Iterator[tuple[Link, str]]:
    """The links in `text` that have the rule's prefix, whatever their host, each with what follows the prefix."""
    return ((link, rest) for link in links_in(text, marker(rule)) if (rest := link.after(rule.prefix)))


def linked_files(snapshot: Snapshot, rows: Rows, rule: LinkSettings) -> Iterator[tuple[str, ...]]:
    """For each link in the whole table, whatever `where` says: the paths that it may name, the likeliest first.

    The host does not matter, since one on which a link leads to a file is the site's.
    """
    content = content_sql(content_column(rows.table, rule, "links.column"), [marker(rule)])
    query = replace(rows, where=None).select(content, where=SQL("{} IS NOT NULL").format(content))
    for (text,) in snapshot.read(query, chunk_rows=CHUNK_ROWS):
        yield from (spellings(rest) for _, rest in links_of(rule, text))
