import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.site import DOCS, found, wait_until


@pytest.fixture
def docs(site):
    site.sql(f"{DOCS} INSERT INTO docs (path) VALUES ('a'), (''), (NULL)")
    return site


def check(site, text, option="sql"):
    site.configure(f"check.mine.{option} = {json.dumps(text)}")
    return site.check()


@pytest.mark.parametrize(
    ("sql", "units"),
    [
        ("SELECT id, path, path FROM docs WHERE path LIKE 'a%';", ["1"]),
        ("SELECT path FROM docs WHERE id > 1 -- blanks", ["", r"\N"]),
        ("SELECT 1 FROM docs;\r\n-- it's the same unit\r\n/* thrice */ -- done", ["1"]),
        ("SELECT '{a}; -- %s $1'", ["{a}; -- %s $1"]),
        ("WITH one AS (VALUES (ARRAY[true])) TABLE one", ["{t}"]),
        ("SELECT 1; -- it's fine", ["1"]),
        ("SELECT 1 /* it's; */; /* isn't * it */", ["1"]),
        ("SELECT $a$; -- $a$", ["; -- "]),
        (r"SELECT E'\'; -- ';", ["'; -- "]),
        ('SELECT 1 AS "; --"', ["1"]),
        ("SELECT 'infinity'::date", ["infinity"]),
    ],
)
def test_the_first_column_names_the_units(docs, sql, units):
    assert found(check(docs, sql)) == {"sql_check:mine": units}


def test_rows_that_share_a_name_are_not_called_one_row(docs):
    [finding] = check(docs, "SELECT 'negative', id FROM docs").findings
    assert finding.summary == "The check mine found rows with 1 distinct value in the first column."


def test_no_rows_is_clean_and_checked(docs):
    report = check(docs, "SELECT id FROM docs WHERE false")
    assert found(report) == {}
    assert report.extent.covers("sql_check:mine")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM docs RETURNING id",
        "WITH gone AS (DELETE FROM docs RETURNING id) TABLE gone",
        "SELECT 1; COMMIT; DELETE FROM docs",
        "SELECT 1) AS one; COMMIT; DELETE FROM docs; SELECT 1 AS stocktake_unit FROM (SELECT 1",
        "SELECT wipe()",
        "SELECT nextval('docs_id_seq')",
        "SELECT id FROM nowhere",
    ],
)
def test_a_check_that_writes_or_fails_is_unverifiable(docs, sql):
    docs.sql("CREATE FUNCTION wipe() RETURNS SETOF int LANGUAGE sql AS 'DELETE FROM docs RETURNING id'")
    report = check(docs, sql)
    assert found(report) == {"unverifiable:mine": 1}
    assert not report.extent.covers("sql_check:mine")
    assert docs.sql("SELECT count(*), (SELECT last_value FROM docs_id_seq) FROM docs") == [(3, 3)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("blanks", {"function_check:mine": ["2"]}),
        ("blanks()", {"function_check:mine": ["2"]}),
        ("audit.Wide", {"function_check:mine": ["a"]}),
        ("Wide", {"unverifiable:mine": 1}),
        ("scalar", {"unverifiable:mine": 1}),
        ("blanks(); DELETE FROM docs", {"unverifiable:mine": 1}),
    ],
)
def test_functions(docs, name, expected):
    docs.sql("""CREATE FUNCTION blanks(blank text = '') RETURNS SETOF int
            RETURN (SELECT id FROM docs WHERE path = blank);
        CREATE SCHEMA audit; CREATE FUNCTION scalar() RETURNS int RETURN NULL::int;
        CREATE FUNCTION audit."Wide"() RETURNS TABLE (path text, id int) LANGUAGE sql AS $$ SELECT 'a', 1 $$""")
    assert found(check(docs, name, "function")) == expected


def test_only_runs_the_named_check(docs):
    docs.configure("check.one.sql = 'SELECT 1'\ncheck.two.sql = 'SELECT 2'\n[registry.gone]")
    assert found(docs.check("two")) == {"sql_check:two": ["2"]}


def test_a_row_that_is_mended_meanwhile_is_not_reported(docs, between_looks):
    between_looks(lambda: docs.sql("UPDATE docs SET path = 'b' WHERE id = 2"))
    assert found(check(docs, "SELECT id FROM docs WHERE path IS DISTINCT FROM 'a' AND path IS DISTINCT FROM 'b'")) == {
        "sql_check:mine": ["3"]
    }


def test_a_first_column_that_always_changes_is_still_a_finding(docs):
    assert [finding.condition for finding in check(docs, "SELECT clock_timestamp()").findings] == ["sql_check"]


def test_a_table_that_is_reloaded_under_a_check_is_not_empty(docs):
    docs.configure("scan.lock_timeout = '1m'\ncheck.mine.sql = \"SELECT id FROM docs WHERE path = ''\"")
    with ThreadPoolExecutor(1) as pool, docs.connect() as loader:
        loader.execute("TRUNCATE docs; INSERT INTO docs VALUES (2, '')")
        report = pool.submit(docs.check)
        wait_until(lambda: docs.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        loader.commit()
        assert found(report.result()) == {"sql_check:mine": ["2"]}
