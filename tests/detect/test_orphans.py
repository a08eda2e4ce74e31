import threading
import time

import psycopg
import pytest

from stocktake.core import units
from stocktake.detect import schedule
from tests.support.site import found, registry

UUID = "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"
BIRTHS = "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code' }\n"


def relation(site, options="to = 'targets.id'"):
    site.configure(f"registry.links.relations = [{{ column = 'value', {options} }}]")


@pytest.mark.parametrize(
    ("target_type", "target", "source_type", "matching", "dangling"),
    [
        ("int", "2", "text", ["2", " 02 ", "+2", "2.0"], ["3", "two", "", "9" * 30, "2.5", "٢"]),
        ("bigint", "9007199254740993001", "varchar", ["9007199254740993001"], ["9007199254740993002"]),
        ("text", "2", "int", ["2"], ["3"]),
        ("text", "007", "int", ["7"], ["0"]),
        ("text", "2", "numeric(9, 2)", ["2"], ["2.1"]),
        ("date", "2024-01-02", "timestamp", ["2024-01-02"], ["2024-01-02 10:00"]),
        ("hidden.citext", "Ab", "text", ["aB"], ["b"]),
        ("smallint", "2", "numeric", ["2.0"], ["2.5", "70000"]),
        ("numeric", "2.5", "text", ["2.50"], ["NaN?"]),
        (
            "uuid",
            UUID,
            "text",
            [UUID.upper(), UUID.replace("-", ""), f"{{{UUID}}}", f"urn:uuid:{UUID}"],
            ["x" * 36, "2"],
        ),
        ("text", UUID.upper().replace("-", ""), "uuid", [UUID], [UUID.replace("c", "d")]),
        ("int", "2", "uuid", [], [UUID]),
        ("int", "2", "jsonb", ["2", '"2"'], ["[2]"]),
        ('text COLLATE "C"', "a", 'text COLLATE "POSIX"', ["a"], ["A"]),
        ("char(4)", "a", "varchar", ["a"], ["b"]),
        ("date", "2024-01-02", "text", ["2024-01-02"], ["never"]),
    ],
)
def test_keys_match_by_value(site, target_type, target, source_type, matching, dangling):
    if "citext" in target_type:
        site.sql("CREATE SCHEMA hidden; CREATE EXTENSION citext SCHEMA hidden")
    site.sql(f"CREATE TABLE targets (id {target_type} PRIMARY KEY)")
    site.sql(f"CREATE TABLE links (id serial PRIMARY KEY, value {source_type})")
    site.sql("INSERT INTO targets VALUES (%s)", [target])
    for value in [*dangling, *matching, None]:
        site.sql("INSERT INTO links (value) VALUES (%s)", [value])
    relation(site)
    assert found(site.check()) == {"missing_relation:links": [str(number + 1) for number in range(len(dangling))]}


def test_a_polymorphic_relation_follows_each_rows_table(site):
    site.sql(f"""
        CREATE TABLE "block_Hero" (id uuid PRIMARY KEY); INSERT INTO "block_Hero" VALUES ('{UUID}');
        CREATE TABLE texts (id int PRIMARY KEY); INSERT INTO texts VALUES (1);
        CREATE TABLE links (id serial PRIMARY KEY, kind text, value text);
        INSERT INTO links (kind, value) VALUES ('block_Hero', '{UUID}'), ('texts', '1'), ('texts', NULL), (NULL, NULL),
            ('block_Hero', '1'), ('texts; DROP TABLE texts', '1'), (NULL, '1'), ('block_hero', '{UUID}')""")
    relation(site, "table_from = 'kind'")
    assert found(site.check()) == {"missing_relation:links": ["5", "6", "7", "8"]}


def test_composite_keys_never_collide(site):
    site.sql(r"""
        CREATE TABLE targets (id int PRIMARY KEY); CREATE TABLE links (a text, b text, value int);
        INSERT INTO links VALUES ('x,y', 'z', 1), ('x', 'y,z', 1), ('x\', 'y,z', 1), (NULL, '\N', 1), ('', '', 1)""")
    site.configure("registry.links = { key = ['a', 'b'], relations = [{ column = 'value', to = 'targets.id' }] }")
    assert set(found(site.check())["missing_relation:links"]) == {r"x\,y,z", r"x,y\,z", r"x\\,y\,z", r"\N,\\N", ","}


def test_a_table_without_a_key_is_counted_and_checked(site):
    site.sql("CREATE TABLE targets (id int); CREATE TABLE links (value int); INSERT INTO links VALUES (1), (1), (NULL)")
    relation(site)
    report = site.check()
    assert found(report) == {"missing_relation:links": ["1", "1 #2"]}
    assert registry(report, "links")["actual"] == 3
    site.sql("CREATE TABLE child () INHERITS (links); INSERT INTO child VALUES (1)")
    assert found(site.check()) == {"missing_relation:links": ["1", "1 #2", "1 #3"]}


@pytest.fixture
def things(site):
    site.sql("""
        CREATE TABLE births (code text, tbl text);
        INSERT INTO births VALUES ('A', 'things'), ('B', 'public.things'), ('C', NULL), ('D', 'others');
        CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
        CREATE TABLE things (id int PRIMARY KEY, code text, owner int);
        INSERT INTO things VALUES (1, 'A', 1), (2, 'B', 9), (3, 'C', 1), (4, 'D', 1), (5, 'E', 9), (6, NULL, 1)""")
    site.configure(BIRTHS + "registry.things.relations = [{ column = 'owner', to = 'owners.id' }]")


@pytest.mark.usefixtures("things")
def test_a_row_that_lacks_two_things_is_one_orphan(site):
    report = site.check()
    expected = {"missing_birth:things": ["5", "6"], "mis_stabled:things": ["4"], "missing_relation:things": ["2", "5"]}
    assert found(report) == expected
    assert registry(report, "things")["orphan"] == 3
    assert "mis_stabled" in registry(report, "things")["warning_flags"]


@pytest.mark.usefixtures("things")
def test_a_cut_list_keeps_the_true_counts(site, monkeypatch):
    monkeypatch.setattr(units, "MAX_UNITS", 4)
    site.sql("INSERT INTO things SELECT n, 'X' || n, CASE WHEN n > 12 THEN 9 END FROM generate_series(10, 19) n")
    report = site.check()
    missing = next(finding for finding in report.findings if finding.condition == "missing_birth")
    assert (missing.count, len(missing.units), missing.to_json()["units_cut"]) == (12, 4, True)
    assert registry(report, "things")["orphan"] == 13


@pytest.mark.usefixtures("things")
def test_one_denied_table_spares_the_other_checks(site):
    site.read_as("GRANT SELECT ON things, births TO {role}")
    report = site.check()
    assert found(report).keys() == {"unverifiable:things", "missing_birth:things", "mis_stabled:things"}
    assert registry(report, "things")["orphan"] is None


@pytest.mark.usefixtures("things")
def test_a_row_that_is_mended_during_the_scan_is_not_reported(site, between_looks):
    mend = "INSERT INTO births VALUES ('E', 'things'); INSERT INTO owners VALUES (9); "
    mend += "DELETE FROM things WHERE id IN (4, 6)"
    between_looks(lambda: site.sql(mend))
    assert found(site.check()) == {}


@pytest.mark.usefixtures("things")
def test_a_table_without_birth_codes_is_unverifiable_until_exempted(site):
    site.configure(BIRTHS + "[registry.owners]\n[registry.births]")
    assert "births.column: public.owners has no column 'code'" in site.run("check", 2).stderr
    site.configure(BIRTHS + "[registry.owners]\n[registry.things]\nwhere = 'false'")
    assert found(site.check()) == {"unverifiable:owners": 1}
    site.configure(BIRTHS + "registry.owners.births = false")
    assert found(site.check()) == {}


def test_time_spent_waiting_for_a_lock_is_no_part_of_the_pause(site, monkeypatch):
    """A materialized view cannot be locked beforehand, so the query itself waits."""
    monkeypatch.setattr(schedule, "PAUSE_SECONDS", 1.5)
    site.sql("""CREATE TABLE owners (id int); CREATE MATERIALIZED VIEW known AS TABLE owners;
        CREATE TABLE things (id int PRIMARY KEY, owner int)""")
    site.configure("scan.lock_timeout = '1m'\nregistry.things.relations = [{ column = 'owner', to = 'known.id' }]")

    def write_in_two_steps():
        writer.commit()
        time.sleep(0.2)
        writer.execute("INSERT INTO owners VALUES (7); REFRESH MATERIALIZED VIEW known")
        writer.commit()

    with psycopg.connect(site.url) as writer:
        writer.execute("REFRESH MATERIALIZED VIEW known; INSERT INTO things VALUES (1, 7)")
        writing = threading.Timer(1.6, write_in_two_steps)
        writing.start()
        assert found(site.check()) == {}
        writing.join()
