"""What holds for every kind of mirror."""

import pytest

from stocktake.errors import ConfigError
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
        "ghost:notes": ["1", "9", "9" * 25, "no id", "point:12"],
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
        ("table = 'notes', changed = 'rev'", "not a timestamp"),
        ("table = 'notes', key = 'rev.id'", "not a JSON column"),
        ("table = 'keyless'", "mirror.key is required"),
        ("qdrant = 'v', collection = 'kb', key = 'a..b'", "not a payload path"),
        ("qdrant = 'localhost:6333', collection = 'kb'", "http://localhost:6333"),
        ("qdrant = 'http://localhost:port', collection = 'kb'", "must be a folder, or a URL"),
        ("qdrant = 'http://me:hunter2@localhost', collection = 'kb'", "takes no password"),
    ],
)
def test_a_wrong_option_is_named(site, options, says):
    site.sql(NOTES + "CREATE TABLE keyless (doc int)")
    site.configure(f"registry.notes.mirror = {{ {options} }}")
    with pytest.raises(ConfigError, match=says) as error:
        site.check()
    assert "hunter2" not in str(error.value)
