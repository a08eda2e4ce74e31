import threading

import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found, registry


def catalog(site, rows, config=""):
    site.sql(f"""
        CREATE TABLE ten AS SELECT generate_series(1, 10) id; CREATE TABLE five AS SELECT generate_series(1, 5) id;
        CREATE TABLE catalog (code text, source_location text, parent_code text, record_count int, actual_count int);
        INSERT INTO catalog VALUES {rows}""")
    site.configure(f"catalog.table = 'catalog'\n{config}")


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("10, 10", {}),
        ("NULL, NULL", {}),
        ("13, 10", {"phantom:T": 3}),
        ("7, 10", {"drift:T": ["record_count"]}),
        ("10, 4", {"drift:T": ["actual_count"]}),
        ("13, 13", {"phantom:T": 3, "drift:T": ["actual_count"]}),
    ],
)
def test_stored_counts_are_held_against_live_rows(site, stored, expected):
    catalog(site, f"('T', 'Directus:ten', NULL, {stored})")
    assert found(site.check()) == expected


def test_a_rollup_sums_live_figures_and_counts_a_shared_child_once(site):
    rows = "('T', 'ten', 'L', 12, NULL), ('F', 'five', 'L', 5, NULL), "
    rows += "('L', NULL, 'ALL', 17, 15), ('ALL', NULL, NULL, 15, 15)"
    catalog(site, rows, "registry.ALL.children = ['F']")
    report = site.check()
    assert found(report) == {"phantom:T": 2, "rollup_mismatch:L": ["record_count"]}
    assert {"actual": 15, "phantom": 2, "verification_status": "failed"}.items() <= registry(report, "ALL").items()
    assert [result.code for result in site.check("L").registries] == ["F", "L", "T"]


def test_nothing_is_summed_from_a_figure_that_was_not_measured(site):
    catalog(site, "('T', 'ten', 'ALL', 10, NULL), ('F', 'five', 'ALL', 5, NULL), ('ALL', NULL, NULL, 15, NULL)")
    site.read_as("GRANT SELECT ON catalog, ten TO {role}")
    report = site.check()
    assert found(report) == {"unverifiable:F": 1}
    assert (registry(report, "ALL")["actual"], registry(report, "ALL")["verification_status"]) == (None, "unverified")


def test_an_unreadable_catalog_makes_no_table_unregistered(site):
    catalog(site, "('T', 'ten', NULL, 10, NULL)", "coverage.schemas = ['public']\n[registry.five]")
    site.read_as("GRANT SELECT ON five TO {role}")
    report = site.check()
    assert found(report) == {"unverifiable:public.catalog": 1}
    assert registry(report, "five")["verification_status"] == "unverified"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("('A', NULL, 'B', 0, 0), ('B', NULL, 'A', 0, 0)", "cycle: .*A -> B"),
        ("('A', 'ten', NULL, 0, 0), ('A', 'five', NULL, 0, 0)", "repeats the code 'A'"),
        ("(NULL, 'ten', NULL, 0, 0)", "without a code"),
    ],
)
def test_a_broken_catalog_is_refused(site, rows, message):
    catalog(site, rows)
    with pytest.raises(ConfigError, match=message):
        site.check()


def test_counts_that_a_busy_site_keeps_right_never_drift(site):
    catalog(site, "('T', 'ten', 'ALL', 10, 10), ('F', 'five', 'ALL', 5, 5), ('ALL', NULL, NULL, 15, 15)")
    stop = threading.Event()

    def write():
        with site.connect(autocommit=True) as connection:
            while not stop.is_set():
                for change, step in (("INSERT INTO ten VALUES (0)", 1), ("DELETE FROM ten WHERE id = 0", -1)):
                    counts = f"record_count = record_count + {step}, actual_count = actual_count + {step}"
                    connection.execute(f"{change}; UPDATE catalog SET {counts} WHERE code IN ('T', 'ALL')")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert [found(site.check()) for _ in range(20)] == [{}] * 20
    finally:
        stop.set()
        writer.join()


def test_coverage_finds_only_real_tables_that_nobody_registered(site):
    site.sql("""
        CREATE SCHEMA sales; CREATE TABLE sales.orders (id int); CREATE TABLE sales."Odd.Name" (id int);
        CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE VIEW seen AS SELECT 1; CREATE TABLE tmp_a (); CREATE TABLE births (code text)""")
    site.configure("""
        coverage = { schemas = ['public', 'sales'], ignore = ['tmp_*'] }
        births = { table = 'births', code = 'code' }
        registry.orders = { table = 'sales.orders', births = false }""")
    assert found(site.check()).keys() == {"unregistered:public.parted", "unregistered:sales.Odd.Name"}
