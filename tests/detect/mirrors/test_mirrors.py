"""What holds for every kind of mirror."""

import pytest

from stocktake.core.errors import ConfigError
from tests.support.mirrors import mirror_config
from tests.support.site import found, registry

NOTES = """
CREATE TABLE notes (id int PRIMARY KEY, live bool DEFAULT true, rev int DEFAULT 1, parts int DEFAULT 1,
                    changed timestamptz DEFAULT '2020-01-01');
INSERT INTO notes (id) VALUES (1), (2), (3);
"""
HEALTHY = {n: {"doc": n, "rev": 1} for n in (1, 2, 3)}
UUID = "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"


@pytest.fixture
def notes(site, index):
    site.sql(NOTES)
    index.put(HEALTHY)
    site.configure(mirror_config(index, version="rev", extra="where = 'live', chunks = 'parts', changed = 'changed'"))
    return site


def test_a_healthy_mirror_is_verified(notes):
    result = registry(notes.check(), "notes")
    assert (result["verification_status"], result["details"]["mirror_points"]) == ("verified", 3)


def test_each_fault_is_told_apart(notes, index):
    notes.sql("""INSERT INTO notes (id) VALUES (4), (5), (6); UPDATE notes SET live = false WHERE id = 1;
                 UPDATE notes SET rev = 2 WHERE id = 2; UPDATE notes SET parts = 2 WHERE id = 3""")
    index.put({10: {"doc": 9}, 11: {"doc": "9.0"}, 12: {"doc": None}, 13: {"doc": 5}, 14: {"doc": "no id"}})
    index.put({15: {"doc": 6, "rev": 1}, 16: {"doc": 6, "rev": 1}, 17: {"doc": "9" * 25}})
    assert found(notes.check()) == {
        "ghost:notes": ["1", "9", "point:12", "point:14", "point:17"],
        "unindexed:notes": ["4"],
        "stale_index:notes": ["2", "3", "5", "6"],
    }


def test_keys_and_versions_match_by_value(notes, index):
    index.put({1: {"doc": "1", "rev": "1"}, 2: {"doc": 2.0, "rev": 1.0}, 3: {"doc": "003", "rev": "1.00"}})
    assert found(notes.check()) == {}


def test_null_and_zero_claim_nothing(notes):
    notes.sql("UPDATE notes SET rev = NULL, parts = NULL; INSERT INTO notes (id, parts) VALUES (4, 0)")
    assert found(notes.check()) == {}


def test_rows_changed_within_grace_are_pending(notes):
    notes.sql("""INSERT INTO notes (id) VALUES (4); UPDATE notes SET live = id <> 1, rev = id, changed = now();
                 INSERT INTO notes (id, changed) VALUES (5, now() + '1 year'), (6, NULL)""")
    report = notes.check()
    assert found(report) == {"unindexed:notes": ["5", "6"]}
    assert registry(report, "notes")["details"]["pending_rows"] == 4


def test_writes_during_the_scan_raise_no_alarm(notes, index, between_looks):
    notes.sql("INSERT INTO notes (id) VALUES (4), (5); UPDATE notes SET rev = 2 WHERE id IN (1, 2)")
    index.put({6: {"doc": 6, "rev": 1}, 7: {"doc": 7}, 8: {}})

    def catch_up():
        notes.sql("DELETE FROM notes WHERE id = 5; INSERT INTO notes (id) VALUES (6), (9)")
        notes.sql("UPDATE notes SET rev = 3 WHERE id = 2")
        index.put({1: {"doc": 1, "rev": 2}, 2: {"doc": 2, "rev": 2}, 4: {"doc": 4, "rev": 1}, 20: {}})
        index.remove(7, 8)

    between_looks(catch_up)
    assert found(notes.check()) == {}


def test_the_registrys_own_where_counts(site, index):
    site.sql(NOTES + "UPDATE notes SET live = id = 1")
    index.put({1: {"doc": 1}, 2: {"doc": 2}})
    site.configure("registry.notes.where = 'live -- 100% sure'\n" + mirror_config(index))
    assert found(site.check()) == {"ghost:notes": ["2"]}


def test_text_keys_are_exact_but_for_uuids(site, index):
    site.sql(f"CREATE TABLE notes (id text PRIMARY KEY); INSERT INTO notes VALUES ('007'), ('1.10'), ('a'), ('{UUID}')")
    index.put({1: {"doc": "7"}, 2: {"doc": "1.10"}, 3: {"doc": "A"}, 4: {"doc": f"urn:uuid:{UUID.upper()}"}})
    site.configure(mirror_config(index))
    assert found(site.check()) == {"ghost:notes": ["7", "A"], "unindexed:notes": ["007", "a"]}


def test_the_default_key_is_the_point_id(site, index):
    site.sql(NOTES)
    index.put({0: {}, 1: {}, 2: {}})
    site.configure(mirror_config(index, key=None))
    assert found(site.check()) == {"ghost:notes": ["0"], "unindexed:notes": ["3"]}


@pytest.mark.parametrize("path", ["meta.sources[].id", "meta.sources.id"])
def test_a_point_of_several_rows_is_a_ghost_only_if_none_wants_it(site, index, path):
    site.sql(NOTES)
    index.put(
        {n: {"meta": {"sources": [{"id": key} for key in keys]}} for n, keys in enumerate([(1, 2, 9), (7, 8), ()])}
    )
    site.configure(mirror_config(index, key=path))
    assert found(site.check()) == {"ghost:notes": ["7", "8", "point:2"], "unindexed:notes": ["3"]}


def test_a_time_is_one_version_in_any_spelling(site, index):
    site.sql(f"ALTER DATABASE {site.database} SET timezone = 'Asia/Tokyo'")
    site.sql("CREATE TABLE notes AS SELECT generate_series(1, 5) id, timestamptz '2024-03-01 12:00:00.123456Z' at")
    times = ["2024-03-01T12:00:00.123Z", "2024-03-01 19:00:00.123456+07:00", 1709294400, 1709294400123, 1709294400122]
    index.put({n: {"doc": n, "at": at} for n, at in enumerate(times, 1)})
    site.configure("registry.notes.key = 'id'\n" + mirror_config(index, version="at"))
    assert found(site.check()) == {"stale_index:notes": ["5"]}


def test_a_mistyped_key_is_pointed_out(site, index):
    site.sql(NOTES)
    index.put(HEALTHY)
    site.configure(mirror_config(index, key="dco"))
    assert "registry.notes.mirror.key" in site.check().findings[0].next_action


class TestSharing:
    @pytest.fixture(autouse=True)
    def pages(self, site, index):
        site.sql(
            NOTES + "CREATE TABLE pages (id int PRIMARY KEY, live bool); INSERT INTO pages VALUES (4, true), (5, false)"
        )
        index.put(HEALTHY | {4: {"doc": 4}, 5: {"doc": 5}, 6: {"doc": 6}})
        site.configure(mirror_config(index) + mirror_config(index, "pages", extra="where = 'live'"))

    def test_one_registry_reports_each_ghost(self, site):
        assert found(site.check()) == {"ghost:notes": ["6"], "ghost:pages": ["5"]}
        assert found(site.check("pages")) == {"ghost:pages": ["5"]}

    def test_each_may_have_its_own_key(self, site, index):
        index.put({4: {"page": 4}, 5: {"page": 1}, 6: {}})
        site.configure(mirror_config(index) + mirror_config(index, "pages", "page", extra="where = 'live'"))
        assert found(site.check()) == {"ghost:notes": ["point:6"], "ghost:pages": ["1"]}

    def test_nothing_is_a_ghost_while_a_sharer_is_denied(self, site):
        site.sql("INSERT INTO notes (id) VALUES (7)")
        site.read_as("GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}; REVOKE ALL ON pages FROM {role}")
        report = site.check()
        assert {key: units for key, units in found(report).items() if key != "unverifiable:notes"} == {
            "unverifiable:pages": 1,
            "unindexed:notes": ["7"],
        }
        assert not report.extent.covers("ghost:notes")
        assert found(site.check("notes")) == {"unverifiable:notes": 1, "unindexed:notes": ["7"]}

    def test_nothing_is_a_ghost_while_a_sharer_is_gone(self, site):
        site.sql("DROP TABLE pages")
        assert found(site.check("notes")) == {"unverifiable:notes": 1}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("table = 'notes', chunks = 'prats'", "Did you mean 'parts'"),
        ("table = 'notes', chunks = 'live'", "not a column of numbers"),
        ("table = 'notes', changed = 'live'", "not a timestamp"),
        ("table = 'serials'", "mirror.key is required, because the primary key of public.serials is generated"),
        ("table = 'notes', collection = 'kb'", "unknown option registry.notes.mirror.collection for a `table`"),
        ("table = 'notes', vektor = 'kb'", "Did you mean 'vector'"),
        ("tabel = 'notes'", "exactly one of .* Did you mean 'table'"),
        ("table = 'notes', command = ['cat']", "exactly one of"),
        ("table = 'notes', grace = '1h'", "`grace` has no effect"),
        ("table = 'notes', key = ['id', 'rev']", "one field for each column of the row's key: id"),
        ("table = 'notes', filter = { a = 1 }", "mirror.filter"),
        ("table = 'notes', url_env = 'postgresql://me:hunter2@db/x'", "name of an environment variable"),
        ("table = 'notes', reindex = 'SELECT 1'", "must mention"),
        ("command = './export --all'", "no shell is used"),
        ("qdrant = 'v'", "mirror.collection is required"),
        ("qdrant = 'v', collection = 'kb', api_key_env = 'KEY'", "no effect on a folder"),
        ("qdrant = 'v', collection = 'kb', filter = 'a = 1'", "only a table takes SQL"),
        ("table = 'notes', key = 'rev.id'", "not a JSON column"),
        ("table = 'keyless'", "mirror.key is required"),
        ("qdrant = 'v', collection = 'kb', key = 'a..b'", "not a payload path"),
        ("qdrant = 'localhost:6333', collection = 'kb'", "http://localhost:6333"),
        ("qdrant = 'http://localhost:port', collection = 'kb'", "must be a folder, or a URL"),
        ("qdrant = 'http://me:hunter2@localhost', collection = 'kb'", "takes no password"),
    ],
)
def test_a_wrong_option_is_named(site, options, says):
    site.sql(NOTES + "CREATE TABLE keyless (doc int); CREATE TABLE serials (id serial PRIMARY KEY)")
    site.configure(f"registry.notes.mirror = {{ {options} }}")
    with pytest.raises(ConfigError, match=says) as error:
        site.check()
    assert "hunter2" not in str(error.value)


def details(report, key):
    return dict(next(finding for finding in report.findings if finding.coalesce_key == key).unit_set)


def test_every_unit_says_what_is_wrong(notes, index):
    notes.sql("""ALTER TABLE notes ADD title text DEFAULT 'Plan'; INSERT INTO notes (id) VALUES (4);
                 UPDATE notes SET live = id <> 1, rev = CASE id WHEN 2 THEN 7 ELSE 1 END,
                                  parts = CASE id WHEN 3 THEN 2 END""")
    index.put({10: {"doc": 9}, 11: {"doc": 9}, 12: {"doc": "None"}})
    report = notes.check()
    assert details(report, "unindexed:notes") == {"4": 'has no point (in "Plan")'}
    assert details(report, "stale_index:notes") == {
        "2": 'has version 7, and a point has 1 (in "Plan")',
        "3": 'should have 2 chunks, and has 1 (in "Plan")',
    }
    ghosts = details(report, "ghost:notes")
    place = ghosts["9"].partition(" in ")[2].partition(":")[0]
    assert place.startswith(("kb_", "embeddings", "the output of"))
    assert ghosts == {
        "1": f'1 point in {place}: its row should not be indexed (in "Plan")',
        "9": f"2 points in {place}: its row is absent",
        "point:12": f"1 point in {place}: no row could have the key 'None'",
    }
    assert registry(report, "notes")["details"]["checked"]["point"] == 6


def test_pending_rows_stay_in_their_issues_until_they_are_seen_sound(notes, index):
    notes.sql(
        "INSERT INTO notes (id) VALUES (4); UPDATE notes SET live = id <> 1, rev = CASE id WHEN 2 THEN 2 ELSE 1 END"
    )
    notes.scan()
    notes.sql("UPDATE notes SET changed = now()")
    notes.scan()
    assert notes.column("SELECT status FROM stocktake.system_issues") == ["open"] * 3
    index.put({2: {"doc": 2, "rev": 2}, 4: {"doc": 4, "rev": 1}})
    index.remove(1)
    notes.scan()
    assert notes.column("SELECT status FROM stocktake.system_issues") == ["resolved"] * 3


def test_many_points_of_which_none_match_are_unverifiable(site, index):
    site.sql("CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes SELECT generate_series(1, 11)")
    index.put({n: {"doc": n} for n in range(100, 111)})
    site.configure(mirror_config(index))
    assert found(site.check()) == {"unverifiable:notes": 1}
    index.put({1: {"doc": 1}})
    assert set(found(site.check())) == {"ghost:notes", "unindexed:notes"}


def test_a_filter_and_a_prefix_keep_collections_from_covering_for_each_other(site, index):
    site.sql(NOTES + "CREATE TABLE pages (id int PRIMARY KEY); INSERT INTO pages VALUES (1), (2), (9)")
    sources = [
        ("a", "n/1"),
        ("a", "n/3"),
        ("a", "n/9"),
        ("a", "2"),
        ("b", "p/1"),
        ("b", "p/2"),
        ("b", "p/9"),
        ("c", "n/8"),
    ]
    index.put({n: {"kb": kb, "doc": source} for n, (kb, source) in enumerate(sources)})
    site.configure(
        mirror_config(index, extra=f"strip_prefix = 'n/', {index.filter('kb', 'a')}")
        + mirror_config(index, "pages", extra=f"strip_prefix = 'p/', {index.filter('kb', 'b')}")
    )
    expected = {"ghost:notes": ["9", "point:3"], "unindexed:notes": ["2"]}
    assert found(site.check()) == expected
    site.sql("DROP TABLE pages")
    assert found(site.check("notes")) == expected


def test_a_composite_key_is_matched_part_by_part(site, index):
    site.sql("CREATE TABLE notes (n int, lang text, PRIMARY KEY (n, lang))")
    site.sql("INSERT INTO notes VALUES (1, 'en'), (1, 'a,b'), (2, 'en'), (2, 'de'), (3, '07')")
    keys = [(1, "en"), ("1.0", "a,b"), (2, ["en", "de"]), (3, "7"), ("x", "en"), (4, None)]
    index.put({point: {"n": n, "lang": lang} for point, (n, lang) in enumerate(keys)})
    site.configure(mirror_config(index, key="n lang"))
    assert found(site.check()) == {"ghost:notes": ["3,7", "point:4", "point:5"], "unindexed:notes": ["3,07"]}


def test_a_point_without_its_vector_indexes_nothing(site, index):
    site.sql(NOTES + "UPDATE notes SET live = id < 3")
    index.put({1: {"doc": 1}})
    index.put({2: {"doc": 2}, 3: {"doc": 3}, 4: {"doc": 4}}, vector=None)
    site.configure(mirror_config(index, extra=f"where = 'live', vector = '{index.vector}'"))
    report = site.check()
    assert found(report) == {"ghost:notes": ["4"], "unindexed:notes": ["2"]}
    assert details(report, "unindexed:notes") == {"2": "has 1 point without a vector"}


@pytest.mark.parametrize("option", ["version", "text"])
def test_a_path_that_no_point_has_is_a_configuration_error(site, index, option):
    site.sql(NOTES)
    index.put(HEALTHY)
    site.configure(mirror_config(index, **{option: "parts"}))
    with pytest.raises(ConfigError, match=f"{option}.mirror: no point .* has '.*parts'"):
        site.check()


def test_each_named_mirror_is_a_scope_of_its_own(site, table_index):
    site.sql(NOTES)
    table_index.put(HEALTHY | {9: {"doc": 9}})
    vectors = "{ name = 'vectors', table = 'embeddings' }"
    site.configure(f"registry.notes.mirror = [{vectors}, {{ name = 'search', command = ['false'] }}]")
    report = site.check()
    assert found(report) == {"unverifiable:notes.search": 1, "ghost:notes.vectors": ["9"]}
    assert registry(report, "notes")["verification_status"] == "failed"
    site.configure(f"registry.notes.mirror = [{vectors}, {{ command = ['false'] }}]")
    with pytest.raises(ConfigError, match="each needs a `name`"):
        site.check()
