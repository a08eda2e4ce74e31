"""Recency, titles, names and identity."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.sql import SQL

from stocktake.core.errors import ConfigError
from stocktake.db.inventory import Inventory
from stocktake.db.queries import text_array
from stocktake.db.replica import DatabaseIdentity, identify
from stocktake.db.rows import Rows, changed_within
from stocktake.db.tables import Table

EPOCH = "extract(epoch FROM {})"


def evaluate(reader, table_name, expression_for):
    rows = Rows.whole(Inventory(reader.rows, "stocktake").find(table_name))
    with reader.snapshot(rows.table) as snapshot:
        return [value for (value,) in rows.stream(snapshot, expression_for(rows))]


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("timestamptz", "{}"),
        ("timestamp", "{}"),
        ("timestamp", "({}) AT TIME ZONE 'UTC'"),
        ("date", "{}"),
        ("bigint", EPOCH),
        ("bigint", f"1000 * {EPOCH}"),
        ("float8", EPOCH),
    ],
)
def test_only_a_change_within_grace_is_recent(site, open_reader, kind, form):
    site.sql(f"ALTER DATABASE {site.database} SET timezone = 'Asia/Ho_Chi_Minh'")
    moments = ", ".join(f"({form.format(f'now() + interval {span!r}')})" for span in ("-10min", "-3d", "30d"))
    site.sql(f"CREATE TABLE t (at {kind}); INSERT INTO t VALUES {moments}, (NULL)")
    with open_reader() as reader:
        recent = evaluate(reader, "t", lambda rows: changed_within(rows.table.columns["at"], timedelta(hours=1), "x"))
    assert recent == [True, False, False, False]


def test_text_is_no_time(site, open_reader):
    site.sql("CREATE TABLE t (at text)")
    with open_reader() as reader, pytest.raises(ConfigError, match=r"files\.changed: 'at' is not a timestamp"):
        evaluate(reader, "t", lambda rows: changed_within(rows.table.columns["at"], timedelta(1), "files.changed"))


@pytest.mark.parametrize(
    ("table", "granted", "title"),
    [("posts", "name, title", "A title"), ("posts", "name", "a name"), ("api_tokens", "name, title", "")],
)
def test_a_title_is_readable_and_no_secret(site, open_reader, table, granted, title):
    site.sql(f"CREATE TABLE {table} AS SELECT 'a name' AS name, 'A title' AS title")
    site.read_as(f"GRANT SELECT ({granted}) ON {table} TO {{role}}")
    with open_reader() as reader:
        assert evaluate(reader, table, lambda rows: rows.title) == [title]


@given(st.lists(st.sampled_from(["7", "7 #2", "7 #3", "7 #2 #2", "8", ""]), max_size=12))
def test_numbering_gives_every_row_a_name_of_its_own(names):
    keyless = Rows(Table(1, "public", "t", "r", False, False, 0, {}, ()))
    numbered = list(keyless.numbered((name, name) for name in names))
    assert len({name for name, _ in numbered}) == len(names)
    assert Counter(detail for _, detail in numbered) == Counter(names)
    assert set(names) <= {name for name, _ in numbered}


def test_a_database_is_known_by_name_where_its_identifier_is_denied(site, open_reader):
    with open_reader() as reader:
        full = identify(reader.rows)
    site.read_as("REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC")
    with open_reader() as reader:
        partial = identify(reader.rows)
    assert partial == (site.database, None)
    assert full.is_same_as(partial)
    assert not full.is_same_as(DatabaseIdentity(site.database, "1"))
    assert not partial.is_same_as(DatabaseIdentity("staging", None))


@settings(max_examples=25)
@given(st.lists(st.text('a,"\\{} NUL', max_size=5), max_size=4))
def test_a_text_array_arrives_as_it_was(open_reader, texts):
    with open_reader() as reader:
        assert reader.rows(SQL("SELECT $1::text[]"), text_array(texts)) == [(texts,)]
