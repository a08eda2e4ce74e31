"""Reading a table of more partitions than one query may lock."""

import pytest
from psycopg.sql import SQL

from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.tables import fit_in_one_query


@pytest.mark.parametrize("is_split", [False, True])
def test_a_limit_holds_for_the_whole_table(site, monkeypatch, is_split):
    if is_split:
        monkeypatch.setattr("stocktake.db.inventory.LOCK_SHARE", 0)
        monkeypatch.setattr("stocktake.db.snapshot.LOCK_SHARE", 0)
    site.sql("""CREATE TABLE events (id int) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (1) TO (3);
        CREATE TABLE late PARTITION OF events DEFAULT; INSERT INTO events SELECT generate_series(1, 9)""")
    site.configure("[registry.events]")
    config = site.config()
    with Reader(config.urls.watched, config.scan) as reader:
        table = Inventory(reader.rows, "stocktake").find("events")
        with reader.snapshot(table) as snapshot:
            rows = list(snapshot.read_some(SQL("SELECT id FROM {} LIMIT 3").format(table.source), 3))
    assert rows == [(1,), (2,), (3,)]
    assert fit_in_one_query(table) == table.allows_tablesample == (not is_split)
