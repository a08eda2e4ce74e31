"""Mirror tables with plain columns, which PostgreSQL can vouch for by itself."""

from hypothesis import given, settings
from hypothesis import strategies as st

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
    monkeypatch.delattr("stocktake.integrations.table.read.TableMirror.points")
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
