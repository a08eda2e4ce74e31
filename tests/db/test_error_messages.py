"""No value from a row gets into a message, whichever way PostgreSQL quotes it."""

import psycopg
import pytest

from stocktake.db.connections import safe_message

SECRET = "made-up-key-4711"
FUNCTIONS = """
CREATE FUNCTION raises(v text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE 'bad %', v; END $$;
CREATE FUNCTION denies(v text) RETURNS int LANGUAGE plpgsql AS $$
    BEGIN RAISE insufficient_privilege USING MESSAGE = v; END $$;
CREATE FUNCTION asserts(v text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN ASSERT false, v; END $$;
CREATE FUNCTION runs(v text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE format('TABLE %I', v); END $$;
CREATE FUNCTION outdated() RETURNS int LANGUAGE plpgsql AS $$ BEGIN PERFORM FROM dropped_table; END $$;
"""
QUOTING = [
    *(f"v::{kind}" for kind in ("int", "uuid", "date", "bool", "inet", "int[]", "regclass", "regproc", "regrole")),
    *(f"{name}(v)" for name in ("raises", "denies", "asserts", "runs", "current_setting", "nextval", "pg_read_file")),
    "(v || ' & &')::tsquery",
    "('a.b.' || v)::regclass",
    "now() AT TIME ZONE v",
    "make_date(2000, right(v, 4)::int, 1)",
]


def failure(connection, statement):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(statement)
    return raised.value


@pytest.fixture
def connection(site):
    site.sql(f"CREATE TABLE settings AS SELECT '{SECRET}' AS v; {FUNCTIONS}")
    with site.connect(autocommit=True) as connection:
        yield connection


def test_a_quoted_value_is_withheld(connection):
    for expression in QUOTING:
        error = failure(connection, f"SELECT {expression} FROM settings")
        assert "4711" in error.diag.message_primary, expression
        assert "4711" not in safe_message(error), expression
        assert error.sqlstate in safe_message(error)


def test_what_helps_to_mend_a_configuration_is_kept(connection):
    expected = {
        "SELECT vv FROM settings": 'column "vv" does not exist',
        "SELEC 1": 'syntax error at or near "SELEC"',
        "SELECT outdated()": 'relation "dropped_table" does not exist',
        "SELECT raises(v) FROM settings": "the function raises raised an exception",
        "SELECT 1 / 0": "division by zero",
    }
    for statement, words in expected.items():
        assert words in safe_message(failure(connection, statement))


@pytest.mark.usefixtures("connection")
def test_a_failed_cast_reaches_neither_the_report_nor_the_store(site):
    site.configure("check.limits.sql = 'SELECT v::int FROM settings'\nregistry.settings.where = 'raises(v) = 1'")
    report = site.scan()
    assert len(report.findings) == 2
    assert SECRET not in str(report.to_json())
    assert SECRET not in str(site.sql("SELECT issue::text FROM stocktake.system_issues issue"))
