"""A mirror's `on`: points name their rows by a value that is not the key."""

import pytest

from stocktake.core.errors import ConfigError
from tests.support.mirrors import mirror_config
from tests.support.site import found

NOTES = """
CREATE TABLE notes (name text PRIMARY KEY, data jsonb, code text, tags text[], body text, live boolean DEFAULT true);
INSERT INTO notes (name, data, code, body)
SELECT 'laws__' || n, jsonb_build_object('ref', jsonb_build_object('id', 'laws/' || n)), 'laws/' || n, 'Law ' || n
FROM generate_series(1, 4) n"""
POINTS = {n: {"doc": f"laws/{n}", "body": f"Law {n}"} for n in range(1, 5)}


@pytest.mark.parametrize("on", ["data.ref.id", "code"])
def test_ghosts_go_by_the_value_and_rows_by_their_key(site, index, on):
    site.sql(NOTES)
    index.put(POINTS)
    site.configure(mirror_config(index, text="body", extra=f"on = '{on}', where = 'live'"))
    assert found(site.check()) == {}
    index.remove(2)
    site.sql("""
        DELETE FROM notes WHERE name = 'laws__1';
        UPDATE notes SET body = 'Amended' WHERE name = 'laws__3';
        UPDATE notes SET live = false WHERE name = 'laws__4';
        INSERT INTO notes (name) VALUES ('no value')""")
    assert found(site.check()) == {
        "ghost:notes": ["laws/1", "laws/4"],
        "unindexed:notes": ["laws__2", "no value"],
        "stale_index:notes": ["laws__3"],
    }


def test_plans_delete_by_the_value_and_reindex_by_the_key(site, table_index, cleanup):
    site.sql(f"{NOTES}; CREATE TABLE jobs (name text); DELETE FROM notes WHERE name = 'laws__1'")
    table_index.put({1: POINTS[1], 3: POINTS[3], 4: POINTS[4]})
    reindex = "reindex = 'INSERT INTO jobs VALUES (%(unit)s)'"
    site.configure(mirror_config(table_index, extra=f"on = 'data.ref.id', {reindex}"))
    site.scan()
    cleanup.apply(cleanup.propose("ghost:notes", "delete_points", "laws/*"))
    cleanup.apply(cleanup.propose("unindexed:notes", "reindex"))
    assert set(table_index.contents()) == {3, 4}
    assert site.column("TABLE jobs") == ["laws__2"]


@pytest.mark.parametrize(
    ("on", "message"),
    [("dat.ref", "no column 'dat'"), ("code.id", "not a JSON column"), ("tags", "list"), ("data.refs[].id", "list")],
)
def test_a_wrong_value_names_the_option(site, table_index, on, message):
    site.sql(NOTES)
    site.configure(mirror_config(table_index, extra=f"on = '{on}'"))
    with pytest.raises(ConfigError, match=rf"mirror\.on: .*{message}"):
        site.check()
