"""Servers that differ from the usual one."""

import pytest

from stocktake.db.inventory import Inventory
from tests.support.site import found


def test_a_scan_and_its_status_work_under_any_style_of_dates(site):
    site.docs(["a.pdf", "lost.pdf"], ["a.pdf"])
    site.sql(f"ALTER DATABASE {site.database} SET DateStyle = 'German'")
    site.sql(f"ALTER DATABASE {site.database} SET IntervalStyle = 'iso_8601'")
    assert found(site.scan()) == {"phantom:docs": ["2"]}
    assert "docs" in site.run("issues list").stdout


def test_a_not_null_that_was_never_validated_makes_no_key(site, open_reader):
    if int(site.value("SHOW server_version_num")) < 180000:
        pytest.skip("NOT NULL can be NOT VALID since PostgreSQL 18")
    site.sql("""CREATE TABLE t (code text UNIQUE); INSERT INTO t VALUES ('a'), (NULL);
                ALTER TABLE t ADD CONSTRAINT filled NOT NULL code NOT VALID""")
    with open_reader() as reader:
        table = Inventory(reader.rows, "stocktake").find("t")
        assert (table.key, table.columns["code"].not_null) == ((), False)
        site.sql("DELETE FROM t WHERE code IS NULL; ALTER TABLE t VALIDATE CONSTRAINT filled")
        table = Inventory(reader.rows, "stocktake").find("t")
        assert (table.key, table.columns["code"].not_null) == (("code",), True)
