import random

import psycopg
import pytest

from stocktake.catalog.checks import birth_check, birth_records
from stocktake.core.errors import ConfigError
from stocktake.db import inventory
from tests.support.site import found, registry

BIRTHS = "[births]\ntable = 'births'\ncode = 'code'\ncollection = 'tbl'\ncolumn = 'code'\n"
SYNTHETIC = "synthetic = '{table}::{id}'\n"
ALIVE = "alive = \"state = 'live'\"\n"


@pytest.fixture
def herd(site):
    """Healthy: cows have codes, one of them is recorded under its id, and hens have only ids."""
    site.sql("""
        CREATE TABLE births (code text UNIQUE, tbl text, state text DEFAULT 'live');
        CREATE TABLE cows (id int PRIMARY KEY, code text, tag text); CREATE TABLE hens (id int PRIMARY KEY);
        INSERT INTO cows VALUES (1, 'C-1', 'T-1'), (2, 'C-2', 'T-2'); INSERT INTO hens VALUES (1), (2);
        INSERT INTO births VALUES ('C-1', 'cows'), ('cows::2', 'public.cows'), ('hens::1', 'hens'),
            ('hens::2', NULL)""")
    site.configure(f"{BIRTHS}{SYNTHETIC}{ALIVE}[registry.cows]\n[registry.hens]")
    return site


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("SELECT", {}),
        ("INSERT INTO hens VALUES (3)", {"missing_birth:hens": ["3"]}),
        ("INSERT INTO cows VALUES (3, NULL)", {"missing_birth:cows": ["3"]}),
        ("DELETE FROM cows", {"stranded_birth:cows": ["C-1", "cows::2"]}),
        ("UPDATE cows SET code = 'C-9' WHERE id = 1", {"missing_birth:cows": ["1"], "stranded_birth:cows": ["C-1"]}),
        ("UPDATE births SET tbl = 'pigs' WHERE code = 'hens::1'", {"mis_stabled:hens": ["1"]}),
        ("INSERT INTO births VALUES ('C-2', 'pigs')", {}),
        ("INSERT INTO births VALUES ('C-7', 'cows', 'sold'), ('C-8', 'cows', NULL), ('P-1', 'pigs', 'live')", {}),
        ("INSERT INTO births VALUES ('C-7', 'Directus:cows'), (NULL, 'cows')", {"stranded_birth:cows": ["C-7"]}),
    ],
)
def test_each_fault_is_found_and_no_other(herd, fault, expected):
    herd.sql(fault)
    assert found(herd.check()) == expected


def test_a_record_is_stranded_once_and_only_if_no_row_of_the_table_has_its_code(herd):
    herd.sql("""INSERT INTO births VALUES ('C-7', 'cows'), ('far-1', 'cows'), ('far-2', 'far.cows');
        CREATE SCHEMA far; CREATE TABLE far.cows AS SELECT 9 id, 'far-1' code""")
    parts = "[registry.a]\ntable = 'cows'\nwhere = 'id = 1'\n[registry.b]\ntable = 'cows'\nwhere = 'false'\n"
    herd.configure(f"{BIRTHS}{SYNTHETIC}{ALIVE}{parts}[registry.far]\ntable = 'far.cows'\nwhere = 'true'")
    assert found(herd.check()) == {"stranded_birth:a": ["C-7"], "stranded_birth:far": ["far-2"]}
    assert found(herd.check("b")) == {}


@pytest.mark.parametrize("mend", ["INSERT INTO cows VALUES (7, 'C-7')", "UPDATE births SET state = 'sold'"])
def test_a_record_that_is_mended_during_the_scan_is_not_reported(herd, between_looks, mend):
    herd.sql("INSERT INTO births VALUES ('C-7', 'cows')")
    between_looks(lambda: herd.sql(mend))
    assert found(herd.check()) == {}


@pytest.mark.parametrize(
    ("birth_type", "row_type", "recorded", "held"),
    [
        ("text", "int", "007", "7"),
        ("int", "text", "7", " 07"),
        ("text", "uuid", "C9A52F5499C2D5B7BD1F61DA14EBE68D", "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"),
        ("uuid", "uuid", "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d", "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"),
        ('text COLLATE "POSIX"', 'varchar(9) COLLATE "C"', "a", "a"),
    ],
)
def test_codes_match_by_value_in_both_directions(site, birth_type, row_type, recorded, held):
    site.sql(f"""CREATE TABLE births (code {birth_type}, tbl text); INSERT INTO births VALUES ('{recorded}', 't');
        CREATE TABLE t (id int PRIMARY KEY, code {row_type}); INSERT INTO t VALUES (1, '{held}'), (2, NULL)""")
    site.configure(f"{BIRTHS}alive = 'true'\n[registry.t]")
    assert found(site.check()) == {"missing_birth:t": ["2"]}


def test_the_catalog_says_where_a_tables_codes_are(herd):
    herd.sql("""CREATE TABLE catalog (code text, source_location text, code_column text DEFAULT 'code');
        INSERT INTO catalog VALUES ('COW', 'cows', 'tag'), ('HEN', 'hens', DEFAULT);
        UPDATE births SET code = 'T-1' WHERE code = 'C-1'""")
    herd.configure(f"catalog.table = 'catalog'\n{BIRTHS}{SYNTHETIC}")
    assert found(herd.check()) == {}
    herd.configure(f"catalog.table = 'catalog'\n{BIRTHS}")
    assert found(herd.check()) == {"missing_birth:COW": ["2"], "missing_birth:HEN": ["1", "2"]}
    herd.sql("UPDATE catalog SET code_column = 'tags' WHERE code = 'COW'")
    assert "no column 'tags'" in herd.check("COW").findings[0].summary


@pytest.mark.parametrize(
    ("grants", "unreadable"), [("births, hens", {"cows"}), ("cows, hens", {"cows", "hens"})], ids=["a table", "births"]
)
def test_what_cannot_be_read_spares_the_rest_of_the_join(herd, grants, unreadable):
    herd.sql("INSERT INTO hens VALUES (3)")
    herd.read_as(f"GRANT SELECT ON {grants} TO {{role}}")
    report = herd.check()
    spared = {} if "hens" in unreadable else {"missing_birth:hens": ["3"]}
    assert found(report) == {f"unverifiable:{code}": 1 for code in unreadable} | spared
    assert registry(report, "cows")["orphan"] is None


def test_wrong_sql_in_alive_is_named(herd):
    herd.configure(f"{BIRTHS}alive = 'stat = 1'\n[registry.cows]")
    [finding] = herd.check().findings
    assert 'births.alive: column "stat" does not exist' in finding.summary


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("synthetic = '{table}'", "births.synthetic must hold {id}"),
        ("synthetic = '{tabel}:{id}'", "births.synthetic: {tabel} is none of"),
        ("values = { stat = '1' }", "births.values: public.births has no column 'stat'"),
        ("values = { tbl = '1' }", "births.values: Stocktake fills 'tbl' itself"),
    ],
)
def test_a_wrong_option_is_named(herd, option, message):
    herd.configure(f"{BIRTHS}{option}\n[registry.cows]")
    with pytest.raises(ConfigError, match=message):
        herd.check()


@pytest.mark.parametrize("seed", range(4))
def test_every_way_of_reading_agrees_with_a_plain_model(site, monkeypatch, seed):
    dice, tables = random.Random(seed), ["a", "b", "c"]
    rows = {table: {n: dice.choice([None, "", f"{table}{n}", f"x{n}"]) for n in range(25)} for table in tables}
    records = []
    for table in tables:
        for n in range(30):
            for code in dice.sample([f"{table}{n}", f"x{n}", f"{table}::{n}"], dice.randrange(3)):
                records.append(
                    (code, dice.choice([table, table, f"public.{table}", "b", "", None]), dice.random() < 0.7)
                )
    site.sql("CREATE TABLE births (code text, tbl text, lives bool); CREATE INDEX ON births (code)")
    site.sql(
        "INSERT INTO births SELECT * FROM unnest(%s::text[], %s::text[], %s)",
        list(map(list, zip(*records, strict=True))),
    )
    expected = {}
    for table, codes in rows.items():
        site.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, code text)")
        site.sql(f"INSERT INTO {table} SELECT * FROM unnest(%s, %s::text[])", [list(codes), list(codes.values())])
        names, held = {table, f"public.{table}"}, {*codes.values(), *(f"{table}::{n}" for n in codes)}
        for n, own in codes.items():
            homes = {home for code, home, _ in records if code in (own, f"{table}::{n}")}
            if homes.isdisjoint({"", None, *names}):
                expected.setdefault(f"{'mis_stabled' if homes else 'missing_birth'}:{table}", []).append(str(n))
        if stranded := {code for code, home, lives in records if lives and home in names and code not in held}:
            expected[f"stranded_birth:{table}"] = sorted(stranded)
    registries = "".join(f"[registry.{table}]\n" for table in tables)

    site.configure(f"{BIRTHS}{SYNTHETIC}alive = 'lives'\n{registries}")
    assert found(site.check()) == expected
    monkeypatch.setattr(birth_check, "_MOST_LOCK_SHARE", 0)  # a join for each table
    monkeypatch.setattr(birth_records, "MOST_CODES", 7)
    assert found(site.check()) == expected
    monkeypatch.undo()
    monkeypatch.setattr(birth_records, "_most_lookups", lambda *_: 1000)  # no join at all
    site.configure(f"{BIRTHS}{SYNTHETIC}{registries}")
    assert found(site.check()) == {key: units for key, units in expected.items() if "stranded" not in key}


def test_register_gives_a_row_without_a_code_the_synthetic_one_and_the_sites_values(herd, cleanup):
    herd.sql("""CREATE TYPE role AS ENUM ('kept'); ALTER TABLE births ADD role role, ADD species text;
        INSERT INTO cows VALUES (3, 'C-3'), (4, '')""")
    values = "values = { role = \"'kept'\", species = 'upper(tbl)' }\n"
    herd.configure(f"{BIRTHS}{SYNTHETIC}{values}[registry.cows]")
    cleanup.scan()
    plan = cleanup.apply()
    added = "SELECT code, tbl, role::text, species FROM births WHERE role IS NOT NULL ORDER BY code"
    assert herd.sql(added) == [("C-3", "cows", "kept", "COWS"), ("cows::4", "cows", "kept", "COWS")]
    assert cleanup.issues() == {"missing_birth:cows": "resolved"}
    cleanup.undo(plan)
    assert herd.sql(added) == []


def test_a_plan_is_not_applied_with_other_values_than_were_approved(herd, cleanup):
    herd.sql("INSERT INTO hens VALUES (3)")
    cleanup.scan()
    plan = cleanup.approve()
    herd.configure(f"{BIRTHS}{SYNTHETIC}values = {{ state = \"'odd'\" }}\n[registry.hens]")
    cleanup.resume(plan)
    assert (cleanup.status(plan), herd.value("SELECT count(*) FROM births")) == ("failed", 4)


@pytest.mark.parametrize(
    ("synthetic", "afterwards"), [(SYNTHETIC, {}), ("", {"missing_birth:ducks": ["1"]})], ids=["synthetic", "none"]
)
def test_a_table_without_codes_is_onboarded_in_full_and_can_be_checked(herd, cleanup, synthetic, afterwards):
    herd.sql("""DROP TABLE hens; UPDATE births SET code = 'C-2' WHERE code = 'cows::2';
        CREATE TABLE catalog (code text, source_location text, code_column text DEFAULT 'code', kind text NOT NULL);
        INSERT INTO catalog VALUES ('cows', 'cows', 'code', 'COWS');
        CREATE TABLE ducks (id int PRIMARY KEY); INSERT INTO ducks VALUES (1)""")
    catalog = "catalog = { table = 'catalog', values = { kind = 'upper(source_location)' } }"
    herd.configure(f"{catalog}\n[coverage]\n{BIRTHS}{synthetic}")
    cleanup.scan()
    plan = cleanup.apply()
    assert herd.sql("SELECT * FROM catalog WHERE code = 'ducks'") == [("ducks", "ducks", None, "DUCKS")]
    assert found(herd.check()) == afterwards
    cleanup.undo(plan)
    assert (herd.value("SELECT count(*) FROM catalog"), herd.value("SELECT count(*) FROM births")) == (1, 4)


def test_a_table_in_another_schema_is_onboarded_without_breaking_functions_that_expect_bare_names(site, cleanup):
    site.sql("""CREATE TABLE catalog (code text, source_location text, registry_collection text, kind text);
        CREATE SCHEMA far; CREATE TABLE far.ducks ()""")
    site.configure("catalog = { table = 'catalog', values.kind = 'registry_collection' }\ncoverage.schemas = ['far']")
    cleanup.scan()
    cleanup.apply()
    assert site.sql("SELECT * FROM catalog") == [("far.ducks", "far.ducks", None, "far.ducks")]
    assert found(site.check()) == {}


@pytest.mark.parametrize(
    ("definition", "values", "column", "code"),
    [
        ("NOT NULL DEFAULT 'sku'", "", "", "7"),
        ("NOT NULL DEFAULT 'sku'", "", "column = 'code'", "ducks::7"),
        ("", "code_column = \"'ring'\"", "column = 'code'", "R-7"),
    ],
)
def test_onboarded_rows_get_the_codes_that_a_check_will_look_for(site, cleanup, definition, values, column, code):
    site.sql(f"""CREATE TABLE catalog (code text, source_location text, code_column text {definition});
        CREATE TABLE births (code text); CREATE TABLE ducks (id int PRIMARY KEY, ring text);
        INSERT INTO ducks VALUES (7, 'R-7')""")
    births = f"[births]\ntable = 'births'\ncode = 'code'\n{column}\n{SYNTHETIC if column else ''}"
    site.configure(f"catalog = {{ table = 'catalog', values = {{ {values} }} }}\n[coverage]\n{births}")
    cleanup.scan()
    plan = cleanup.apply()
    assert (site.column("SELECT code FROM births"), found(site.check())) == ([code], {})
    cleanup.undo(plan)
    assert site.column("SELECT code FROM births") == []


def test_a_lock_on_one_table_of_a_name_spares_those_in_other_schemas(herd):
    herd.sql("""CREATE SCHEMA far; CREATE TABLE far.cows AS SELECT 9 id, 'far-1' code;
        INSERT INTO births VALUES ('far-1', 'cows'), ('far-2', 'far.cows')""")
    herd.configure(f"scan.lock_timeout = '50ms'\n{BIRTHS}{ALIVE}[registry.cows]\n[registry.far]\ntable = 'far.cows'")
    with psycopg.connect(herd.url) as other:
        other.execute("LOCK TABLE public.cows")
        assert found(herd.check("far")) == {"stranded_birth:far": ["far-2"]}


@pytest.mark.parametrize("table", ["births", "cows"])
def test_a_table_that_is_read_in_parts_gives_the_same_findings(herd, monkeypatch, table):
    monkeypatch.setattr(inventory, "LOCK_SHARE", 0)
    herd.sql(f"""CREATE TABLE heir () INHERITS ({table});
        INSERT INTO births VALUES ('C-7', 'cows'), ('hens::7', 'hens');
        INSERT INTO cows VALUES (3, 'C-3'); INSERT INTO hens VALUES (3)""")
    assert found(herd.check()) == {
        "missing_birth:cows": ["3"],
        "missing_birth:hens": ["3"],
        "stranded_birth:cows": ["C-7"],
        "stranded_birth:hens": ["hens::7"],
    }
