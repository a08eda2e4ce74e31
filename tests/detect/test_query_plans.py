"""The hot queries must be able to use a site's indexes. These tests read the plans of the queries that really run."""

import pytest
from psycopg.sql import SQL

from stocktake.db.snapshot import Snapshot
from tests.support.site import found

BIRTHS = "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code' }\n"


@pytest.fixture
def birth_plans(monkeypatch):
    """The plan of each query that reads the birth table, in order."""
    plans, stream = [], Snapshot.stream

    def explain_and_stream(snapshot, query, *parameters, **options):
        if '"births"' in query.as_string():
            plans.append("\n".join(line for (line,) in stream(snapshot, SQL("EXPLAIN ") + query, *parameters)))
        return stream(snapshot, query, *parameters, **options)

    monkeypatch.setattr(Snapshot, "stream", explain_and_stream)
    return plans


def fill(site, tables, rows, index, row_type="text", birth_type="text", collection_type="text"):
    """Each table's first row has no birth record. Most records belong to none of the tables."""
    site.sql(f"""CREATE TABLE births (code {birth_type}, tbl {collection_type}, UNIQUE ({index}));
        INSERT INTO births SELECT n, 't' || n / {rows} FROM generate_series(0, 40000) n WHERE n % {rows} <> 0""")
    for number in range(tables):
        site.sql(f"""CREATE TABLE t{number} (id int PRIMARY KEY, code {row_type});
            INSERT INTO t{number} SELECT n, n FROM generate_series({number * rows}, {(number + 1) * rows - 1}) n""")
    site.sql("VACUUM ANALYZE")
    site.configure(BIRTHS + "".join(f"[registry.t{number}]\n" for number in range(tables)))
    return {f"missing_birth:t{number}": [str(number * rows)] for number in range(tables)}


def full_passes(plans):
    return [plan for plan in plans if "Seq Scan on births" in plan]


@pytest.mark.parametrize(
    ("row_type", "birth_type"), [("text", "text"), ("varchar(9)", "text"), ("int", "text"), ("text", "int")]
)
def test_the_second_look_is_an_indexed_anti_join(site, birth_plans, row_type, birth_type):
    expected = fill(site, 1, 20_000, "code", row_type, birth_type)
    assert found(site.check()) == expected
    second_look = birth_plans[1]
    assert "Anti Join" in second_look
    assert "Seq Scan" not in second_look
    assert "SubPlan" not in second_look


@pytest.mark.parametrize("collection_type", ["text", "text NOT NULL", "varchar(40)"])
def test_an_index_by_collection_needs_no_pass_over_the_birth_table(site, birth_plans, collection_type):
    expected = fill(site, 5, 200, "tbl, code", collection_type=collection_type)
    assert found(site.check()) == expected
    assert len(birth_plans) == 2 * 5 + 1
    assert full_passes(birth_plans) == []


@pytest.mark.parametrize("code_type", ["text", "int", 'varchar(9) COLLATE "POSIX"'])
@pytest.mark.parametrize(("other_collections", "passes"), [(0, 0), (2000, 1)])
def test_records_of_other_tables_are_found_by_look_ups_or_in_one_pass(
    site, birth_plans, code_type, other_collections, passes
):
    expected = fill(site, 4, 200, "tbl, code", row_type=code_type.split()[0], birth_type=code_type)
    site.sql(f"""INSERT INTO births VALUES (0, 'a'), (200, 'z'), (400, NULL);
        INSERT INTO births SELECT -n, 'other ' || n FROM generate_series(1, {other_collections}) n; ANALYZE""")
    elsewhere = {"mis_stabled:t0": ["0"], "mis_stabled:t1": ["200"]}
    assert found(site.check()) == elsewhere | {"missing_birth:t3": expected["missing_birth:t3"]}
    assert len(full_passes(birth_plans)) == passes


def test_small_registries_find_their_records_through_an_index_on_the_code(site, birth_plans):
    expected = fill(site, 5, 20, "code")
    assert found(site.check()) == expected
    assert len(birth_plans) == 2 * 5 + 1
    assert full_passes(birth_plans) == []
