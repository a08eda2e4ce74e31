"""Mirror tables with plain columns, which PostgreSQL can vouch for by itself."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

from tests.support.mirrors import mirror_config
from tests.support.site import found

TABLES = """
CREATE TABLE notes (id int PRIMARY KEY, live bool, rev int, parts int);
CREATE TABLE embeddings (doc text COLLATE "POSIX", rev numeric);
"""
CONFIG = """
[registry.notes.mirror]
table = "embeddings"
key = "doc"
where = "live"
chunks = "parts"
version = { column = "rev", mirror = "rev" }
"""
keys, small = st.integers(1, 3), st.none() | st.integers(1, 2)


def test_the_findings_are_those_of_the_definitions(site):
    site.sql(TABLES)
    site.configure(CONFIG)

    @settings(max_examples=60)
    @given(
        st.dictionaries(keys, st.tuples(st.booleans(), small, small), max_size=2),
        st.lists(st.tuples(keys, small, st.sampled_from(["{}", "{}", "{}.0"])), max_size=3),
    )
    def compare(rows, points):
        with site.connect() as connection, connection.cursor() as cursor:
            cursor.execute("DELETE FROM notes; DELETE FROM embeddings")
            cursor.executemany("INSERT INTO notes VALUES (%s, %s, %s, %s)", [(key, *row) for key, row in rows.items()])
            spelled = [(spelling.format(key), rev) for key, rev, spelling in points]
            cursor.executemany("INSERT INTO embeddings VALUES (%s, %s)", spelled)
        wanted = {key: row[1:] for key, row in rows.items() if row[0]}
        held = {key: [rev for other, rev, _ in points if other == key] for key, *_ in points}
        expected = {
            "ghost:notes": held.keys() - wanted.keys(),
            "unindexed:notes": wanted.keys() - held.keys(),
            "stale_index:notes": {
                key
                for key, (rev, parts) in wanted.items()
                if key in held and ((rev and set(held[key]) != {rev}) or (parts and parts != len(held[key])))
            },
        }
        assert found(site.check()) == {name: sorted(map(str, units)) for name, units in expected.items() if units}

    compare()


def test_a_healthy_table_is_not_fetched(site, monkeypatch):
    monkeypatch.delattr("stocktake.integrations.table.read.TableIndex.points")
    site.sql(TABLES + "INSERT INTO notes VALUES (1, true, 1, 2), (2, false, 1, 1)")
    site.sql("INSERT INTO embeddings VALUES ('1', 1), ('1', 1)")
    site.configure(CONFIG)
    report = site.check()
    assert found(report) == {}
    assert report.extent.covers("ghost:notes")


def test_one_old_chunk_among_new_ones_is_stale(site):
    site.sql(TABLES + "INSERT INTO notes VALUES (1, true, 2, 2); INSERT INTO embeddings VALUES ('1', 2), ('1', NULL)")
    site.configure(CONFIG)
    assert found(site.check()) == {"stale_index:notes": ["1"]}


def test_a_null_key_names_its_point(site):
    site.sql(TABLES + "ALTER TABLE embeddings ADD id serial PRIMARY KEY; INSERT INTO embeddings VALUES (NULL, 1)")
    site.configure(CONFIG)
    assert found(site.check()) == {"ghost:notes": ["point:1"]}


def test_a_missing_or_denied_table_is_unverifiable(site):
    site.sql(TABLES + "INSERT INTO notes VALUES (1, true, 1, 1)")
    site.configure(CONFIG)
    site.read_as("GRANT SELECT ON notes TO {role}")
    assert found(site.check()) == {"unverifiable:notes": 1}
    site.sql("DROP TABLE embeddings")
    assert found(site.check()) == {"unverifiable:notes": 1}


def test_column_grants_are_enough(site):
    site.sql(TABLES + "ALTER TABLE embeddings ADD id serial PRIMARY KEY, ADD secret text")
    site.sql("INSERT INTO notes VALUES (1, true, 1, 1); INSERT INTO embeddings VALUES ('2', 1), ('2', 1)")
    site.configure(CONFIG)
    site.read_as("GRANT SELECT ON notes TO {role}; GRANT SELECT (doc, rev) ON embeddings TO {role}")
    report = site.check()
    assert found(report) == {"ghost:notes": ["2"], "unindexed:notes": ["1"]}
    assert report.findings[0].evidence["points"] == 2


def test_equal_points_that_a_sharer_wants_are_no_ghosts(site):
    site.sql(TABLES + "CREATE TABLE pages AS SELECT 5 id; INSERT INTO embeddings VALUES ('5.0', 1), ('5.0', 1)")
    site.configure("registry.pages = { key = 'id', mirror = { table = 'embeddings', key = 'doc' } }\n" + CONFIG)
    assert found(site.check()) == {}


def test_a_vector_may_lie_in_the_row_itself(site):
    site.sql("""CREATE TABLE notes (id serial PRIMARY KEY, live bool, embedding real[]);
                INSERT INTO notes (live, embedding)
                VALUES (true, '{1}'), (true, NULL), (false, NULL), (false, '{1}')""")
    site.configure("registry.notes.mirror = { table = 'notes', vector = 'embedding', where = 'live' }")
    assert found(site.check()) == {"ghost:notes": ["4"], "unindexed:notes": ["2"]}


def test_a_table_of_many_partitions_is_read_in_parts(site):
    site.sql(
        "CREATE TABLE notes AS SELECT 1 id, 'one' body; CREATE TABLE e (doc int, body text) PARTITION BY LIST (doc)"
    )
    site.sql(";".join(f"CREATE TABLE e{n} PARTITION OF e FOR VALUES IN ({n})" for n in range(500)))
    site.sql("INSERT INTO e VALUES (1, 'other'), (499, 'x')")
    mirror = "{ table = 'e', key = 'doc', text = { column = 'body', mirror = 'body' } }"
    site.configure(f"registry.notes = {{ key = 'id', mirror = {mirror} }}")
    assert found(site.check()) == {"ghost:notes": ["499"], "stale_index:notes": ["1"]}


class TestAnotherDatabase:
    @pytest.fixture(autouse=True)
    def healthy(self, site, other_index):
        site.sql("CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1)")
        other_index.put({1: {"doc": 1}})
        site.configure(mirror_config(other_index))

    def why_unverifiable(self, site):
        report = site.check()
        assert found(report) == {"unverifiable:notes": 1}
        return report.findings[0].summary

    def test_an_unset_variable_reaches_no_default_database(self, site, monkeypatch):
        monkeypatch.delenv("VECTORS_URL")
        assert "VECTORS_URL is not set" in self.why_unverifiable(site)

    def test_a_database_that_is_away_spoils_only_its_mirror(self, site, monkeypatch):
        monkeypatch.setenv("VECTORS_URL", site.cluster.url("gone"))
        assert "Check VECTORS_URL" in self.why_unverifiable(site)

    def test_a_policy_that_hides_points_is_not_an_empty_index(self, site, other_index, monkeypatch):
        other = other_index.site
        other.read_as("GRANT SELECT ON embeddings TO {role}; ALTER TABLE embeddings ENABLE ROW LEVEL SECURITY")
        monkeypatch.setenv("VECTORS_URL", other.env["STOCKTAKE_DATABASE_URL"])
        assert "BYPASSRLS" in self.why_unverifiable(site)

    def test_a_subscriber_that_is_stopped_is_not_believed(self, site, other_index):
        site.configure("scan.replica_wait = '0'\n" + mirror_config(other_index))
        other_index.site.sql(
            "CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false, slot_name = NONE)"
        )
        try:
            assert "logical subscriber" in self.why_unverifiable(site)
        finally:
            other_index.site.sql("DROP SUBSCRIPTION s")

    def test_two_variables_for_one_table_share_it(self, site, other_index, monkeypatch):
        monkeypatch.setenv("SAME_URL", other_index.site.url)
        site.sql("CREATE TABLE pages (id int PRIMARY KEY); INSERT INTO pages VALUES (2)")
        other_index.put({2: {"doc": 2}})
        site.configure(mirror_config(other_index) + mirror_config(other_index, "pages").replace("VECTORS", "SAME"))
        assert found(site.check()) == {}


@pytest.mark.slow
def test_postgresql_and_a_plain_reading_give_the_same_findings(site, monkeypatch):
    site.sql("""CREATE TABLE notes (id int PRIMARY KEY, live bool, body text); CREATE TABLE pages (id text PRIMARY KEY);
                CREATE TABLE points (id serial PRIMARY KEY, kb text, meta jsonb, chunk text, embedding real[]);
                INSERT INTO notes VALUES (1, true, 'a b'), (2, true, 'a a'), (3, false, 'a');
                INSERT INTO pages VALUES ('1'), ('07')""")
    site.configure("""
        registry.pages.mirror = { table = 'points', key = 'meta.to.doc', filter = "kb <> 'a'" }
        [registry.notes.mirror]
        table = 'points'
        key = 'meta.to.doc'
        filter = "kb <> 'b'"
        where = 'live'
        vector = 'embedding'
        text = { column = 'body', mirror = 'chunk' }""")
    plain = st.sampled_from([1, 2, 3, 4, "1", "07", "None", "", None])
    metas = st.builds(lambda key: {"to": {"doc": key}}, plain | plain | st.sampled_from([2.0, 7, [1, 4], {}]))
    odd_metas = st.sampled_from([None, {"to": [{"doc": 2}]}, {"to": '{"doc": 1}'}])
    point = st.tuples(
        st.sampled_from("aabc"), metas | metas | odd_metas, st.sampled_from(["a", "ab", "c"]), st.booleans()
    )

    @settings(max_examples=30)
    @given(st.lists(point, min_size=1, max_size=4))
    def compare(points):
        with site.connect() as connection, connection.cursor() as cursor:
            cursor.execute("DELETE FROM points")
            cursor.executemany(
                "INSERT INTO points VALUES (DEFAULT, %s, %s, %s, CASE WHEN %s THEN '{1}'::real[] END)",
                [(kb, Jsonb(meta), *rest) for kb, meta, *rest in [("c", {"to": {"doc": 1}}, "b", True), *points]],
            )
        joined = found(site.check())
        with monkeypatch.context() as patch:
            patch.setattr("stocktake.detect.mirrors.in_database.Join.of", lambda _: None)
            assert found(site.check()) == joined

    compare()
