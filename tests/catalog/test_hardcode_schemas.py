import pytest

from stocktake.catalog.hardcode.schemas import review_sql
from stocktake.catalog.hardcode.vocabulary import Vocabulary
from tests.support.site import found

VOCABULARY = Vocabulary(["CAT-001"])

FAULTY = [
    "SELECT greatest(record_count, 0) - least(9, abs(actual_count))",
    "SELECT record_count - actual_count FROM t WHERE host <<= '10.0.0.0/8'",
    "UPDATE t SET record_count=-5 WHERE a ~<~ b",
    "BEGIN EXECUTE 'update catalog set record_count = 309'; END",
    "BEGIN EXECUTE format($q$UPDATE %I SET record_count = 309 WHERE code = %L$q$, t, c); END",
    "BEGIN EXECUTE 'DELETE FROM catalog WHERE code = ''CAT-001'' '; END",
    "SELECT * FROM catalog WHERE code = 'CAT-PHA'",
    "SELECT 1 WHERE code = ANY ('{CAT-001,CAT-002}')",
    "SELECT 309::bigint AS RECORD_COUNT",
    "SELECT code, record_count FROM catalog UNION ALL SELECT 'x', 146",
    "SELECT * FROM (VALUES ('x', 0), ('y', 146)) AS v (code, record_count)",
    "WITH v (record_count) AS (SELECT 146) SELECT * FROM v",
    "SELECT coalesce(record_count, 309) FROM catalog",
    "SELECT CASE WHEN a THEN 309 ELSE n END AS record_count",
    "SELECT greatest(coalesce(c.record_count, 0) - coalesce(c.actual_count, 0), 0) FROM catalog c",
    "SELECT sum(record_count) FILTER (WHERE a) - sum(actual_count) FROM catalog",
    "SELECT (j->>'record_count')::int - (j->>'actual_count')::int",
    "SELECT jsonb_build_object('record_count', 309)",
    "UPDATE catalog SET name = 'a', record_count = 309 RETURNING code INTO c",
    "UPDATE catalog SET (name, record_count) = ('a', 309)",
    "INSERT INTO catalog (code, record_count) VALUES (c, 309)",
    "INSERT INTO catalog AS c (code, record_count) SELECT c, 309",
    "DECLARE record_count integer := 309; BEGIN END",
    "BEGIN NEW.record_count := 309; RETURN NEW; END",
    "BEGIN IF a THEN NULL; ELSIF b THEN NEW.actual_count = 163; END IF; END",
    "BEGIN IF r.record_count - r.actual_count > 0 THEN RETURN; END IF; END",
    "BEGIN SELECT 1, 309 INTO STRICT n, r.record_count FROM t; END",
    "<<l>> BEGIN FOR r IN SELECT record_count - actual_count FROM catalog LOOP NULL; END LOOP; END",
    "BEGIN RAISE NOTICE 'lost %', r.record_count - r.actual_count USING HINT = 'x'; END",
    "BEGIN PERFORM store(record_count => 309); END",
    "BEGIN RETURN CASE WHEN a THEN r.record_count - r.actual_count END; END",
    "DECLARE c CURSOR FOR SELECT 309 AS record_count; BEGIN END",
    "BEGIN NEW.record_count := 309; -- stocktake-allow\nEND",
    "BEGIN a := 1; -- stocktake-allow: only this line\nNEW.record_count := 309; END",
]
HONEST = [
    "SELECT least(record_count, 100), greatest(n, 5) AS actual_count, count(*) - 2 AS orphan_count",
    "SELECT record_count, @-@ path FROM t /* 5 */ WHERE a <#> b < 1 AND c >>= ANY (d) -- 5",
    "BEGIN EXECUTE 'UPDATE catalog SET record_count = $1 WHERE id = 5' USING n; END",
    "BEGIN EXECUTE 'SELECT 5 AS record_count FROM (' || q || ') q'; RAISE 'update record_count to 5'; END",
    "SELECT 1 -- 'CAT-PHA', 309 AS record_count\n /* record_count - actual_count */",
    "SELECT 'UTF-8', 'see CAT-001', \"CAT-001\", 0 AS record_count FROM t WHERE record_count = 309 LIMIT 5",
    "SELECT count(1) AS record_count, sum(1) AS actual_count, sum(CASE WHEN a THEN 1 ELSE 0 END) AS orphan_count",
    "SELECT record_count <> actual_count, record_count || '/' || actual_count, record_count - (SELECT count(*) FROM t)",
    "UPDATE catalog SET record_count = record_count + 1, actual_count = actual_count - 1 WHERE record_count = 5",
    "INSERT INTO catalog (code, record_count) VALUES (c, 1) ON CONFLICT (code) DO UPDATE SET record_count = n",
    "BEGIN SELECT count(*) INTO record_count FROM t WHERE kind = 2; END",
    "BEGIN IF record_count = 309 THEN n := 5; END IF; END",
    "BEGIN WHILE record_count > 1 LOOP EXIT WHEN record_count = 2; END LOOP; END",
    "BEGIN FOR i IN 1..record_count LOOP NULL; END LOOP; CASE record_count WHEN 1 THEN NULL; END CASE; END",
    "BEGIN EXECUTE format('SELECT count(*) FROM %I LIMIT 5', t) INTO record_count USING 3; END",
    "DECLARE record_count numeric(10, 2); BEGIN GET DIAGNOSTICS record_count = ROW_COUNT; END",
    "BEGIN RAISE EXCEPTION 'record_count % is over 5', record_count USING ERRCODE = '22000'; END",
    "BEGIN NEW.record_count := 309; -- stocktake-allow: the size of a fixed list\nEND",
    "BEGIN a := 1;\n-- stocktake-allow: seeds the catalog\nINSERT INTO catalog VALUES ('CAT-001'); END",
]


@pytest.mark.parametrize("source", FAULTY)
def test_faulty_sql(source):
    assert any(review_sql(source, (), VOCABULARY))


@pytest.mark.parametrize("source", HONEST)
def test_honest_sql(source):
    assert list(review_sql(source, (), VOCABULARY)) == []


@pytest.fixture
def database(site):
    site.sql("""CREATE TABLE t (); CREATE TABLE catalog (code text, source_location text, record_count int);
        INSERT INTO catalog VALUES ('CAT-001', 't', 0); CREATE VIEW honest AS TABLE catalog""")
    site.configure("catalog.table = 'catalog'\nhardcode.schemas = ['public', 'stocktake']")
    return site


def test_every_kind_of_object_is_read_without_any_right_to_it(database):
    database.sql("""
        CREATE VIEW padded AS SELECT code, record_count FROM catalog UNION ALL SELECT 'x', 146;
        CREATE MATERIALIZED VIEW "Kept" AS SELECT 'CAT-PHA'::text AS code;
        CREATE FUNCTION listed() RETURNS TABLE (code text, record_count int) LANGUAGE sql AS $$ SELECT 'x', 146 $$;
        CREATE FUNCTION typed() RETURNS SETOF catalog LANGUAGE plpgsql
            AS $$ BEGIN RETURN QUERY SELECT 'x', 't', 146; END $$;
        CREATE FUNCTION standard() RETURNS text RETURN 'CAT-PHA';
        CREATE PROCEDURE atomic() BEGIN ATOMIC UPDATE catalog SET record_count = 146; END;
        CREATE SCHEMA other; CREATE VIEW other.unwatched AS SELECT 146 AS record_count""")
    database.read_as("GRANT SELECT ON catalog, t TO {role}")
    expected = ["Kept", "atomic", "listed", "padded", "standard", "typed"]
    assert found(database.scan()) == {"database_hardcode:public": expected}


def test_a_comment_on_an_object_waives_it(database):
    database.sql("""CREATE VIEW a AS SELECT 'CAT-001'; COMMENT ON VIEW a IS 'stocktake-allow: one registry''s report';
        CREATE VIEW b AS SELECT 'CAT-001'; COMMENT ON VIEW b IS 'stocktake-allow:'""")
    assert found(database.check()) == {"database_hardcode:public": ["b"]}


def test_an_extensions_objects_are_not_the_sites(database):
    database.sql("CREATE VIEW a AS SELECT 'CAT-001'; ALTER EXTENSION plpgsql ADD VIEW a")
    assert found(database.check()) == {}


def test_a_statement_that_cannot_be_parsed_is_unverifiable_if_it_could_hold_a_fault(database):
    database.sql("SET check_function_bodies = off; CREATE FUNCTION a() RETURNS int LANGUAGE sql AS 'SELECT (( 5 FROM'")
    assert found(database.check()) == {}
    database.sql(
        "SET check_function_bodies = off; CREATE FUNCTION b() RETURNS int LANGUAGE sql AS 'SELECT (( 5 record_count'"
    )
    assert found(database.check()) == {"unverifiable:public": 1}


def test_an_operator_that_the_parser_lacks_hides_nothing(database):
    database.sql("""CREATE VIEW a AS SELECT record_count FROM catalog WHERE code::inet <<= '10.0.0.0/8';
        CREATE VIEW b AS SELECT 146 AS record_count FROM catalog WHERE code::inet <<= '10.0.0.0/8'""")
    assert found(database.check()) == {"database_hardcode:public": ["b"]}


def test_a_mistyped_schema_is_not_clean(database):
    database.configure("hardcode.schemas = ['pubilc']")
    assert found(database.check()) == {"unverifiable:pubilc": 1}
