"""Servers that differ from the usual one."""

from stocktake.db.inventory import Inventory
from tests.support.site import found


def test_a_scan_and_its_status_work_under_any_style_of_dates(site):
    site.docs(["a.pdf", "lost.pdf"], ["a.pdf"])
    site.sql(f"ALTER DATABASE {site.database} SET DateStyle = 'German'")
    site.sql(f"ALTER DATABASE {site.database} SET IntervalStyle = 'iso_8601'")
    assert found(site.scan()) == {"phantom:docs": ["2"]}
    assert "docs" in site.run("issues list").stdout


def test_a_not_null_that_was_never_validated_makes_no_key(site, open_reader):
    site.sql("CREATE TABLE t (code text, note text, UNIQUE (code) INCLUDE (note))")
    if int(site.value("SHOW server_version_num")) >= 180000:
        site.sql("ALTER TABLE t ADD CONSTRAINT filled NOT NULL code NOT VALID")
    else:  # write into the catalog what PostgreSQL 18 keeps there
        site.sql("""ALTER TABLE t ALTER code SET NOT NULL, ADD CONSTRAINT filled CHECK (code IS NOT NULL) NOT VALID;
                    UPDATE pg_class SET relchecks = 0 WHERE relname = 't';
                    UPDATE pg_constraint SET contype = 'n' WHERE conname = 'filled'""")
    with open_reader() as reader:
        table = Inventory(reader.rows, "stocktake").find("t")
        assert (table.key, table.columns["code"].not_null) == ((), False)
        site.sql("UPDATE pg_constraint SET convalidated = true WHERE conname = 'filled'")
        table = Inventory(reader.rows, "stocktake").find("t")
        assert (table.key, table.columns["code"].not_null) == (("code",), True)
