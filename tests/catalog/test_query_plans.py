"""The birth table is read about once for all registries. These tests measure the queries that really run."""

import pytest
from psycopg.sql import SQL

from stocktake.db.snapshot import Snapshot
from tests.support.site import found

RECORDS = 20_000
BIRTHS = "[births]\ntable = 'births'\ncode = 'code'\ncollection = 'tbl'\ncolumn = 'code'\n"
WITH_EVERYTHING = "synthetic = '{table}::{id}'\nalive = \"tbl <> ''\"\n"


def steps_of(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from steps_of(child)


@pytest.fixture
def steps(monkeypatch):
    """Each step of each query that reads the birth table, with what it really read."""
    seen, stream = [], Snapshot.stream

    def explain_and_stream(snapshot, query, *parameters, **options):
        if '"births"' in query.as_string():
            [([explained],)] = stream(snapshot, SQL("EXPLAIN (ANALYZE, TIMING off, FORMAT json) ") + query, *parameters)
            seen.extend(steps_of(explained["Plan"]))
        return stream(snapshot, query, *parameters, **options)

    monkeypatch.setattr(Snapshot, "stream", explain_and_stream)
    return seen


def passes(steps):
    """The birth records that were read, in multiples of the whole table."""
    scans = [step for step in steps if step.get("Relation Name") == "births"]
    read = sum((scan["Actual Rows"] + scan.get("Rows Removed by Filter", 0)) * scan["Actual Loops"] for scan in scans)
    return read / RECORDS


def fill(site, tables, rows, index, statistics="fresh", options="", row_type="text", birth_type="text"):
    """Each table's first row has no birth record. The records lie in no order, and many belong to no registry."""
    site.sql(f"CREATE TABLE births (code {birth_type}, tbl text) WITH (autovacuum_enabled = off)")
    if statistics == "stale":
        site.sql(
            "INSERT INTO births SELECT -n, 'old' FROM generate_series(1, 500) n; ANALYZE births; DELETE FROM births"
        )
    elif statistics == "of an emptied table":
        site.sql("INSERT INTO births SELECT -n, 'old' FROM generate_series(1, 500) n; DELETE FROM births")
        site.sql("ANALYZE births")
    if index:
        site.sql(f"CREATE INDEX ON births ({index})")
    site.sql(f"""INSERT INTO births SELECT n, 't' || n / {rows} FROM generate_series(0, {RECORDS}) n
        WHERE n % {rows} <> 0 ORDER BY hashint4(n)""")
    definitions = [
        f"""CREATE TABLE t{number} (id int PRIMARY KEY, code {row_type});
        INSERT INTO t{number} SELECT n, n FROM generate_series({number * rows}, {(number + 1) * rows - 1}) n"""
        for number in range(tables)
    ]
    site.sql(";".join(definitions))
    if statistics == "fresh":
        site.sql("ANALYZE")
    site.configure(BIRTHS + options + "".join(f"[registry.t{number}]\n" for number in range(tables)))
    return {f"missing_birth:t{number}": [str(number * rows)] for number in range(tables)}


@pytest.mark.parametrize("options", ["", WITH_EVERYTHING], ids=["plain", "synthetic and alive"])
@pytest.mark.parametrize(
    ("index", "statistics"),
    [
        ("code", "fresh"),
        ("code", "stale"),
        ("code", "of an emptied table"),
        ("tbl, code", "fresh"),
        ("tbl, code", "stale"),
        ("tbl, code", "none"),
        ("tbl", "stale"),
        (None, "none"),
    ],
)
def test_each_look_is_at_most_one_pass_and_never_a_loop_over_the_records(site, steps, index, statistics, options):
    expected = fill(site, 12, 500, index, statistics, options)
    assert found(site.check()) == expected
    assert 0 < passes(steps) <= (1.01 if (index, statistics) == ("code", "fresh") else 2)
    assert sum(step.get("Rows Removed by Join Filter", 0) * step["Actual Loops"] for step in steps) < RECORDS


@pytest.mark.parametrize("tables", [2, 4, 8])
def test_an_index_by_collection_is_not_given_up_for_a_pass_for_each_table(site, steps, tables):
    for setting in ("enable_indexscan", "enable_bitmapscan"):
        site.sql(f'ALTER DATABASE "{site.value("SELECT current_database()")}" SET {setting} = off')
    expected = fill(site, tables, RECORDS // tables, "tbl, code")
    assert found(site.check()) == expected
    assert 0 < passes(steps) <= 3  # one of them is the second look


@pytest.mark.parametrize("options", ["", WITH_EVERYTHING], ids=["plain", "synthetic and alive"])
def test_a_table_with_most_of_the_rows_costs_one_further_pass(site, steps, options):
    expected = fill(site, 10, 2000, "code", options=options)
    site.sql("""INSERT INTO t0 SELECT id, code FROM t1 UNION ALL SELECT n, n::text FROM generate_series(4000, 13999) n;
        DELETE FROM t0 WHERE id > 0 AND id % 2000 = 0;
        UPDATE births SET tbl = 't0' WHERE code::int BETWEEN 2000 AND 13999 OR code = '14001';
        TRUNCATE t1, t2, t3, t4, t5, t6; ANALYZE""")
    counts = {finding.coalesce_key: finding.count for finding in site.check().findings}
    expected = {key: 1 for key in expected if key[-1] in "0789"} | {"mis_stabled:t7": 1}
    assert counts == expected | ({"stranded_birth:t0": 1} if options else {})
    assert 1 < passes(steps) <= 2.01


@pytest.mark.parametrize(("row_type", "birth_type"), [("text", "text"), ("varchar(9)", "text"), ("text", "int")])
def test_a_few_rows_find_their_records_through_an_index_on_the_code(site, steps, row_type, birth_type):
    expected = fill(site, 5, 20, "code", row_type=row_type, birth_type=birth_type)
    assert found(site.check()) == expected
    assert 0 < passes(steps) < 0.01


def test_a_record_enters_the_join_once_however_many_schemas_have_its_table(site, steps):
    site.sql(f"CREATE TABLE births AS SELECT n::text code, 't' tbl FROM generate_series(0, {RECORDS - 1}) n")
    registries = ""
    for number in range(10):
        site.sql(f"""CREATE SCHEMA s{number}; CREATE TABLE s{number}.t AS
            SELECT n id, n::text code FROM generate_series({number}, {RECORDS - 1}, 10) n""")
        registries += f"[registry.s{number}]\ntable = 's{number}.t'\n"
    site.sql("UPDATE births SET tbl = 's3.t' WHERE code IN ('3', '4'); DELETE FROM s5.t WHERE id = 5; ANALYZE")
    site.configure(f"{BIRTHS}alive = 'true'\n{registries}")
    counts = {finding.coalesce_key: finding.count for finding in site.check().findings}
    assert counts == {"mis_stabled:s4": 1, "stranded_birth:s3": 1, "stranded_birth:s0": 1}
    assert max(step["Actual Rows"] * step["Actual Loops"] for step in steps) <= 2 * RECORDS


def test_healthy_rows_need_only_their_own_part_of_an_index_by_collection(site, steps):
    fill(site, 2, 100, "tbl, code")
    site.sql("DELETE FROM t0 WHERE id = 0; DELETE FROM t1 WHERE id = 100")
    assert found(site.check()) == {}
    assert 0 < passes(steps) < 0.02


@pytest.mark.parametrize("options", ["", "alive = 'true'\n"])
def test_tables_of_one_name_are_joined_together_whatever_their_sizes_and_the_index(site, steps, options):
    site.sql(f"CREATE TABLE births AS SELECT n::text code, 't' tbl FROM generate_series(0, {RECORDS - 1}) n")
    registries = ""
    for number in range(9):
        site.sql(f"""CREATE SCHEMA s{number}; CREATE TABLE s{number}.t AS
            SELECT n id, n::text code FROM generate_series(0, {RECORDS - 1}) n WHERE least(n / 1000, 8) = {number}""")
        registries += f"[registry.s{number}]\ntable = 's{number}.t'\n"
    site.sql("CREATE INDEX ON births (tbl, code); ANALYZE")
    site.configure(BIRTHS + options + registries)
    assert found(site.check()) == {}
    assert 0 < passes(steps) <= 1
