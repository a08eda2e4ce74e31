"""Which stray files a scan calls abandoned."""

import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.model import Decisions
from stocktake.db.reader import Reader
from stocktake.detect.evidence import Sightings
from stocktake.detect.files.abandoned import Evidence, abandoned_files, files_seen, no_longer_given_up
from stocktake.detect.files.roots import roots
from stocktake.site.survey import Site
from stocktake.store.memory import StoredMemory
from tests.support.site import found

NO_GRACE = "scan.grace = '0s'\n"
RULE = "registry.docs.files = { root = 'up', column = 'path' }"
NAMES = ["a", "b", "c", "d"]


def rule_with(options):
    return NO_GRACE + RULE.replace(" }", f", {options} }}")


def abandoned(report):
    strays = [unit for finding in report.findings if finding.condition == "stray_file" for unit in finding.unit_set]
    return [unit.name for unit in strays if "abandoned by row" in unit.detail]


@pytest.fixture
def seen(site):
    """A scan has seen rows 1 to 4 with the files a to d."""
    site.docs(NAMES, NAMES, NO_GRACE + RULE)
    assert found(site.scan()) == {}
    return site


def ask(site, question):
    config = site.config()
    with site.store() as store, Reader(config.urls.watched, config.scan) as reader:
        surveyed = replace(Site.survey(config, reader, Decisions()), memory=StoredMemory(store))
        return question(surveyed, roots(surveyed)[0])


def abandoned_now(site, *paths):
    return set(ask(site, lambda each, root: abandoned_files(each, root, dict(root.store.inspector(0).existing(paths)))))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("DELETE FROM docs WHERE id = 1", ["a"]),
        ("UPDATE docs SET path = NULL WHERE id = 1", ["a"]),
        ("UPDATE docs SET path = 'other' WHERE id = 1", ["a"]),
        ("UPDATE docs SET path = 'nowhere' WHERE id = 1", []),
        ("UPDATE docs SET path = 'https://cdn.example.org/1' WHERE id = 1", []),
        ("UPDATE docs SET path = 'nowhere' WHERE id = 2; DELETE FROM docs WHERE id = 1", ["a"]),
        ("UPDATE docs SET id = 9, path = 'nowhere' WHERE id = 2; DELETE FROM docs WHERE id = 1", []),
        ("CREATE TABLE old AS SELECT id, '' path, 1 more FROM docs WHERE id = 1; DELETE FROM docs WHERE id < 3", ["b"]),
        ("CREATE TABLE old AS SELECT '1' id, '' path UNION SELECT 'x', ''; DELETE FROM docs WHERE id < 3", ["b"]),
        ("CREATE TABLE other AS SELECT id FROM docs; DELETE FROM docs WHERE id = 1", ["a"]),
        ("CREATE TABLE new (LIKE docs INCLUDING INDEXES); DROP TABLE docs; ALTER TABLE new RENAME TO docs", []),
    ],
)
def test_what_a_row_gives_up(seen, change, expected):
    seen.files("up/other")
    seen.sql(change)
    assert abandoned(seen.scan()) == expected
    assert abandoned_now(seen, "a") == {"a"}.intersection(expected)


def test_check_tells_no_kinds_apart(seen):
    seen.sql("DELETE FROM docs WHERE id = 1")
    seen.scan()
    report = seen.check()
    assert (found(report), abandoned(report)) == ({"stray_file:docs": ["a"]}, [])


@pytest.mark.parametrize("scans_before", [0, 1])
def test_a_file_that_was_written_since_is_unexplained_even_with_an_old_date(seen, scans_before):
    seen.sql("DELETE FROM docs WHERE id = 1")
    for _ in range(scans_before):
        seen.scan()
    seen.write("up/a", "another tenant's")
    report = seen.scan()
    assert (found(report), abandoned(report)) == ({"stray_file:docs": ["a"]}, [])


def test_a_file_that_two_rows_had_one_after_the_other_is_unexplained(seen):
    seen.sql("UPDATE docs SET id = 9 WHERE id = 1")
    seen.scan()
    seen.sql("DELETE FROM docs WHERE id IN (2, 9)")
    assert abandoned(seen.scan()) == ["b"]


def test_rows_without_a_key_that_share_a_file_are_two_rows(site):
    site.docs(["a", "a", "b", "c"], ["a", "b", "c"], NO_GRACE + RULE)
    site.sql("ALTER TABLE docs DROP id")
    site.scan()
    site.sql("DELETE FROM docs WHERE path < 'c'")
    assert abandoned(site.scan()) == ["b"]


@pytest.mark.parametrize(
    "config", [rule_with("where = 'id IN (1, 4)'"), f"{NO_GRACE}{RULE}\nregistry.docs.where = 'id IN (1, 4)'"]
)
def test_the_rows_that_where_excuses_are_remembered_too(site, config):
    site.docs(["a", "a", "b", "c"], ["a", "b", "c"], config)
    site.scan()
    site.sql("DELETE FROM docs WHERE id < 4")
    assert abandoned(site.scan()) == ["b"]


def test_of_several_files_that_fit_a_wildcard_none_is_the_rows_own(site):
    config = NO_GRACE + "registry.docs.files = { root = 'up', template = '*/{path}' }"
    site.docs(["logo.png", "b", "c"], ["assets/logo.png", "x1/logo.png", "x2/b", "x3/c"], config)
    site.scan()
    site.sql("DELETE FROM docs WHERE id < 3")
    assert abandoned(site.scan()) == ["x2/b"]


@pytest.mark.parametrize(("template", "expected"), [("{id}/*", ["1/a"]), ("{id}/**", [])])
def test_a_folders_only_file_is_the_rows_own_unless_the_row_names_the_whole_folder(site, template, expected):
    config = f"{NO_GRACE}registry.docs.files = {{ root = 'up', template = '{template}' }}"
    site.docs([None] * 3, ["1/a", "2/a", "2/b", "3/a"], config)
    site.scan()
    site.sql("DELETE FROM docs WHERE id < 3")
    assert abandoned(site.scan()) == expected


@pytest.mark.parametrize(("key", "expected"), [("id", ["b"]), ("id AS number", [])])
def test_a_row_that_a_view_hides_is_not_gone(site, key, expected):
    name = key.split()[-1]
    config = f"registry.shown = {{ key = '{name}', files = {{ root = 'up', column = 'file' }} }}"
    site.docs(["A", "B", "C"], ["a", "b", "c"], NO_GRACE + config)
    site.sql(f"""ALTER TABLE docs ADD hidden bool DEFAULT false; UPDATE docs SET path = ascii(path) + 32;
        CREATE VIEW visible AS SELECT * FROM docs WHERE NOT hidden;
        CREATE VIEW shown AS SELECT {key}, chr(path::int) AS file FROM visible""")
    site.scan()
    site.sql("UPDATE docs SET hidden = true WHERE id = 1; DELETE FROM docs WHERE id = 2")
    assert abandoned(site.scan()) == expected


@pytest.mark.parametrize(("kind", "expected"), [("bigint", ["a"]), ("uuid USING md5(id::text)::uuid", [])])
def test_a_key_of_another_kind_names_other_rows(seen, kind, expected):
    seen.sql(f"DELETE FROM docs WHERE id = 1; ALTER TABLE docs ALTER id DROP DEFAULT, ALTER id TYPE {kind}")
    report = seen.scan()
    assert (found(report), abandoned(report)) == ({"stray_file:docs": ["a"]}, expected)


def test_an_old_phantom_holds_nothing_back_and_a_new_one_only_while_it_lacks_its_file(site):
    site.docs(["a", "b", "lost"], ["a", "b"], NO_GRACE + RULE)
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(site.scan()) == ["a"]
    site.sql("INSERT INTO docs (path) VALUES ('late')")
    assert abandoned_now(site, "a") == set()
    assert abandoned(site.scan()) == abandoned(site.scan()) == []
    site.files("up/late")
    assert abandoned(site.scan()) == ["a"]


def test_grace_runs_from_when_a_file_was_first_seen_abandoned(seen):
    seen.configure(RULE)
    seen.sql("DELETE FROM docs WHERE id = 1")
    assert found(seen.scan()) == found(seen.scan()) == {}
    seen.sql(r"UPDATE stocktake.notes SET value = regexp_replace(value, '\S+$', '1000') WHERE topic LIKE 'aband%'")
    assert abandoned(seen.scan()) == ["a"]


def test_renaming_a_registry_forgets_nothing(seen):
    seen.configure(NO_GRACE + "registry.papers = { table = 'docs', files = { root = './up/', column = 'path' } }")
    seen.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(seen.scan()) == ["a"]


def test_a_changed_rule_forgets_for_good(seen):
    seen.configure(NO_GRACE + "registry.docs.files = { root = 'up', template = '{path}' }")
    seen.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(seen.scan()) == []
    seen.configure(NO_GRACE + RULE)
    assert abandoned(seen.scan()) == []


def test_a_scan_of_an_empty_mount_point_forgets_nothing(seen):
    seen.sql("DELETE FROM docs WHERE id = 1")
    os.rename(seen.folder / "up", seen.folder / "away")
    (seen.folder / "up").mkdir()
    assert list(found(seen.scan())) == ["unverifiable:docs"]
    os.rename(seen.folder / "away", seen.folder / "up")
    assert abandoned(seen.scan()) == ["a"]


def test_a_file_in_the_quarantine_stays_known(seen):
    seen.sql("DELETE FROM docs WHERE id = 1")
    seen.scan()
    os.renames(seen.folder / "up/a", seen.folder / "up/.stocktake-quarantine/1-x/a")
    seen.scan()
    files = {"a": Evidence("1", 0), "forgotten": Evidence("9", 0)}
    assert ask(seen, lambda site, root: list(no_longer_given_up(site, root, files))) == []
    seen.sql("CREATE TABLE old AS SELECT 1 id, '' path")
    assert ask(seen, lambda site, root: list(no_longer_given_up(site, root, files))) == ["a"]


def test_a_row_that_takes_the_key_of_one_in_the_quarantine_has_appeared_since(site):
    site.docs(NAMES, ["1", "2", "3", "4"], NO_GRACE + "registry.docs.files = { root = 'up', template = '{id}' }")
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 1")
    os.renames(site.folder / "up/1", site.folder / "up/.stocktake-quarantine/1-x/1")
    site.scan()
    site.sql("UPDATE docs SET id = 1 WHERE id = 4")
    assert abandoned_now(site, "4") == set()
    assert abandoned(site.scan()) == []


def test_a_row_that_lost_its_file_long_ago_holds_nothing_back(seen):
    (seen.folder / "up/b").unlink()
    seen.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(seen.scan()) == abandoned(seen.scan()) == ["a"]
    assert abandoned_now(seen, "a") == {"a"}


def test_a_date_in_the_future_is_no_writing(seen):
    seen.write("up/a", age=-(10**6))
    seen.scan()
    seen.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(seen.scan()) == ["a"]


def test_changed_excuses_only_a_file_that_no_scan_has_seen(site):
    site.docs(NAMES, NAMES, RULE.replace(" }", ", changed = 'at' }"))
    site.sql("ALTER TABLE docs ADD at timestamptz DEFAULT now()")
    site.scan()
    site.sql("UPDATE docs SET path = 'on its way' WHERE id = 2; INSERT INTO docs (path) VALUES ('new')")
    (site.folder / "up/a").unlink()
    assert found(site.scan())["phantom:docs"] == found(site.scan())["phantom:docs"] == ["1"]


def test_the_files_that_a_row_was_seen_to_have(seen):
    seen.sql("UPDATE docs SET path = 'nowhere' WHERE id = 1")
    seen.scan()
    assert ask(seen, lambda site, root: files_seen(site, root.rules[0], ["1", "2", "9"])) == {"1": ["a"], "2": ["b"]}


def test_an_outer_rule_testifies_in_an_inner_root(site):
    inner = "\nregistry.logos.files = { root = 'up/in', column = 'path' }"
    site.docs(["in/a", "b"], ["in/a", "in/x", "b"], NO_GRACE + RULE + inner)
    site.sql("CREATE TABLE logos AS SELECT 'x' path")
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 1")
    assert abandoned(site.scan()) == ["a"]


def test_of_two_scans_that_overlap_the_first_to_save_wins(seen):
    with seen.store() as store:
        memory = StoredMemory(store)
        slow, quick = Sightings(memory, "test"), Sightings(memory, "test")
        slow.observe_all([("a", "1")], [])
        quick.observe_all([("a", "2")], [])
        quick.save()
        slow.save()
        assert Sightings(memory, "test").items_of(["1", "2"]) == {"2": ["a"]}


def test_the_log_gives_back_every_pair_whose_item_still_exists(seen):
    items, rows = st.sampled_from(["a", "A", "\udce9"]), st.sampled_from(["", "1", "2"])
    scans = st.lists(st.tuples(st.sets(st.tuples(items, rows)), st.sets(items)), min_size=12, max_size=16)

    @settings(max_examples=5, deadline=None, derandomize=True)
    @given(scans)
    def holds(history):
        memory.forget_evidence("test", but=[])
        expected = set()
        for pairs, others in history:
            sightings = Sightings(memory, "test 1")
            sightings.observe_all(pairs, others)
            sightings.save()
            existing = others | {item for item, _ in pairs}
            expected = pairs | {pair for pair in expected if pair[0] in existing}
            assert {each[:2] for each in Sightings(memory, "test 1").of(["a", "A", "\udce9"])} == expected

    with seen.store() as store:
        memory = StoredMemory(store)
        holds()


def test_the_log_stays_short(seen):
    with seen.store() as store:
        memory = StoredMemory(store)
        for number in range(30):
            sightings = Sightings(memory, "test")
            sightings.observe_all([("a", str(number % 2))], [])
            sightings.save()
    assert seen.value("SELECT count(*) FROM stocktake.evidence_pages WHERE subject = 'test'") < 15
