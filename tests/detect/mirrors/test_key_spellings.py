"""Two spellings are one key where PostgreSQL takes them for one, or where they spell one UUID."""

import pytest

from tests.support.site import found

CHUNKS = "CREATE TABLE chunks (id serial PRIMARY KEY, doc text);"
CONFIG = "registry.docs.mirror = { table = 'chunks', key = 'doc' }"
UUID = "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"


def fill(site, key_type, rows, points):
    site.sql(f"CREATE EXTENSION citext; CREATE TABLE docs (id {key_type} PRIMARY KEY); {CHUNKS}")
    site.sql(f"INSERT INTO docs SELECT unnest(%s::text[])::{key_type}", [rows])
    site.sql("INSERT INTO chunks (doc) SELECT unnest(%s::text[])", [points])
    site.configure(CONFIG)


@pytest.mark.parametrize(
    ("key_type", "row", "point"),
    [
        ("citext", "Alpha", "alpha"),
        ("char(6)", "ab", "ab    "),
        ("char(36)", UUID.upper(), UUID),
        ("char(32)", UUID.replace("-", ""), UUID),
        ("citext", UUID, UUID.replace("-", "")),
        ("timestamp", "2024-01-01 10:00", "2024-01-01T10:00:00"),
        ("timestamptz", "2024-01-01 10:00Z", "2024-01-01T12:00:00+02:00"),
    ],
)
def test_another_spelling_names_the_row(site, key_type, row, point):
    fill(site, key_type, [row], [point])
    assert found(site.check()) == {}


def test_a_time_in_a_composite_key_names_its_row(site):
    site.sql("""CREATE TABLE docs (room int, at timestamptz, PRIMARY KEY (room, at));
        INSERT INTO docs VALUES (1, '2024-01-01 10:00Z'), (2, '2024-01-01 10:00Z');
        CREATE TABLE chunks (id serial PRIMARY KEY, room int, at timestamptz);
        INSERT INTO chunks (room, at) TABLE docs""")
    site.configure("registry.docs.mirror = { table = 'chunks', key = ['room', 'at'] }")
    assert found(site.check()) == {}


def test_undo_does_not_take_the_text_key_1_1_for_1_10_indexed_again(site, cleanup):
    fill(site, "text", ["1.1", "1.2"], ["1.1", "1.2", "1.10"])
    site.scan()
    plan = cleanup.apply(cleanup.propose("ghost:docs", "delete_points", "**"))
    assert site.column("SELECT doc FROM chunks ORDER BY id") == ["1.1", "1.2"]
    cleanup.undo(plan)
    assert site.column("SELECT doc FROM chunks ORDER BY id") == ["1.1", "1.2", "1.10"]
