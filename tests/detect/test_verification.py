"""What files hold, against the checksums in their rows."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.model import Selection
from stocktake.core.packing import Packed
from stocktake.detect.content import verification
from stocktake.detect.content.readings import Due
from stocktake.detect.content.verification import FilesToRead
from stocktake.integrations.file_store import FileUnreadable
from stocktake.integrations.folder.read import Folder
from stocktake.runs.scan import open_or_create_store, run_scan
from tests.support.site import found, registry

RULE = "registry.docs.files = { root = 'up', column = 'path', checksum = 'sum' }"


@pytest.fixture
def docs(site):
    """Six files of five bytes each, which hold their own names."""
    names = [f"d{number}" for number in range(1, 7)]
    site.docs(names, names, RULE)
    site.sql("ALTER TABLE docs ADD sum text; UPDATE docs SET sum = md5('up/' || path)")
    return site


@pytest.fixture
def reads(monkeypatch):
    """The paths that were read. Setting `reads.then` runs a function after each."""

    class Reads(list):
        then = staticmethod(lambda path: None)

    paths, read = Reads(), verification.checksums_of

    def spy(store, path, *rest):
        paths.append(path)
        checksums = read(store, path, *rest)
        paths.then(path)
        return checksums

    monkeypatch.setattr(verification, "checksums_of", spy)
    return paths


def content(report):
    return registry(report, "docs")["details"]["content"]


def status(site):
    return site.value("SELECT status FROM stocktake.system_issues WHERE sub_class = 'corrupt_file'")


def test_one_changed_byte_is_found_under_any_algorithm(docs):
    docs.sql("UPDATE docs SET sum = encode(sha512(('up/' || path)::bytea), 'base64') WHERE id > 4")
    docs.sql("UPDATE docs SET sum = NULL WHERE id = 1; UPDATE docs SET sum = 'pending' WHERE id = 3")
    for name in ("d1", "d2", "d5"):
        docs.write(f"up/{name}", "up/dX")
    report = docs.check()
    assert found(report) == {"file_mismatch:docs": ["3"], "corrupt_file:docs": ["2", "5"]}
    assert content(report)["bytes_read"] == content(report)["bytes"] == 20


def test_scans_get_through_everything_once_and_then_rest(docs, reads):
    docs.configure(f"verify.budget = '10B'\n{RULE}")
    assert [content(docs.scan())["files_read"] for _ in range(4)] == [2, 4, 6, 6]
    assert sorted(reads) == [f"d{number}" for number in range(1, 7)]


def test_changed_files_come_first_then_new_ones_then_the_longest_unread(docs, reads):
    docs.configure(f"verify = {{ budget = '5B', every = '1ms' }}\n{RULE}")
    for _ in range(6):
        docs.scan()
    oldest, *_, changed, other_checksum = reads
    reads.clear()
    docs.files("up/d7")
    docs.sql("INSERT INTO docs (path, sum) VALUES ('d7', md5('up/d7'))")
    docs.write(f"up/{changed}", "up/dX", age=60)
    docs.sql("UPDATE docs SET sum = md5('other') WHERE path = %s", [other_checksum])
    for _ in range(4):
        docs.scan()
    assert set(reads[:2]) == {changed, other_checksum}
    assert reads[2:] == ["d7", oldest]


def test_a_corrupt_unit_stays_until_it_is_read_and_found_sound(docs):
    docs.write("up/d2", "up/dX")
    docs.scan()
    docs.configure(f"verify.budget = '0B'\n{RULE}")
    assert found(docs.scan()) == {"corrupt_file:docs": ["2"]}
    docs.files("up/d2")
    docs.scan()
    assert status(docs) == "open"
    docs.configure(RULE)
    assert found(docs.scan()) == {}
    assert status(docs) == "resolved"


def test_a_scan_writes_only_what_it_read(docs):
    docs.scan()
    versions = "SELECT xmin::text FROM stocktake.notes WHERE topic LIKE 'content of%'"
    docs.write("up/d2", "up/d2", age=60)
    docs.scan()
    assert sorted(Counter(docs.column(versions)).values()) == [1, 5]
    docs.sql("DELETE FROM docs WHERE id = 3")
    docs.scan()
    assert len(docs.column(versions)) == 5


def test_a_file_or_a_checksum_that_is_replaced_meanwhile_is_no_finding(docs, reads):
    docs.write("up/d1", "half")
    docs.write("up/d2", "new content")

    def finish(path):
        if path == "d1":
            docs.files("up/d1")
        if path == "d2":
            docs.sql("UPDATE docs SET sum = md5('new content') WHERE id = 2")

    reads.then = finish
    report = docs.check()
    assert found(report) == {}
    assert content(report)["files_read"] == 4


@pytest.mark.parametrize(
    ("is_damage", "finding"),
    [(True, {"corrupt_file:docs": ["1", "2"]}), (False, {"corrupt_file:docs": ["2"], "unverifiable:docs": ["d1"]})],
)
def test_a_read_error_is_a_finding_that_spares_the_rest(docs, reads, is_damage, finding):
    def fail(path):
        if path == "d1":
            raise FileUnreadable("up/d1", "Input/output error", is_damage=is_damage)

    docs.write("up/d2", "up/dX")
    reads.then = fail
    assert found(docs.check()) == finding


@pytest.fixture
def denied(monkeypatch):
    """The paths that may not be opened. Permissions would not stop a test that runs as root."""
    paths, open_file = set(), Folder.open

    def refuse(store, path, *rest):
        if path in paths:
            raise FileUnreadable(f"up/{path}", "Permission denied")
        return open_file(store, path, *rest)

    monkeypatch.setattr(Folder, "open", refuse)
    return paths


def test_denied_files_stay_reported_and_leave_the_budget_to_the_others(docs, denied):
    docs.configure(f"verify = {{ budget = '10B', every = '1ms' }}\n{RULE}")
    denied.update(["d1", "d2", "d3", "d4"])
    reports = [docs.scan() for _ in range(4)]
    assert content(reports[-1])["files_read"] == 2
    assert found(docs.scan()) == {"unverifiable:docs": sorted(denied)}
    assert "4 files could not be read (docs)" in docs.run("status").stdout
    denied.clear()
    assert found(docs.scan()) == {}
    assert content(docs.scan())["files_read"] == 4


def test_a_denied_file_holds_back_no_plan(docs, denied, cleanup):
    docs.configure(f"scan.grace = '0s'\n{RULE}")
    docs.files("up/stray")
    denied.add("d1")
    assert docs.scan().exit_code == 3
    plan = cleanup.propose("stray_file:docs", "quarantine", "**")
    assert cleanup.status(cleanup.apply(plan)) == "applied"


def test_a_denied_file_that_may_be_a_rows_only_copy_is_not_quarantined(docs, denied, cleanup):
    docs.configure(f"scan.grace = '0s'\n{RULE}")
    (docs.folder / "up/d2").rename(docs.folder / "up/renamed")
    docs.files("up/stray")
    denied.add("renamed")
    docs.scan()
    assert cleanup.states(cleanup.propose("stray_file:docs", "quarantine", "**")) == {"stray": "planned"}


def test_an_outage_reopens_an_archived_issue_about_denied_files(docs, denied):
    denied.update(["d1", "d2"])
    docs.scan()
    docs.run("issues archive unverifiable:docs --reason cold")
    (docs.folder / "up").rename(docs.folder / "gone")
    docs.scan()
    assert docs.value("SELECT status FROM stocktake.system_issues") == "open"


def test_a_scan_that_downloads_nothing_still_notices_that_a_file_may_be_read_again(docs, denied, monkeypatch):
    denied.add("d1")
    docs.scan()
    monkeypatch.setattr(Folder, "reading_is_paid", True)
    assert found(docs.scan()) == {"unverifiable:docs": ["d1"]}
    denied.clear()
    assert found(docs.scan()) == {}


def test_an_interrupted_deep_scan_keeps_what_it_has_read(docs, reads):
    def interrupt(done, _total, label):
        if label.startswith("content") and done == 4:
            raise KeyboardInterrupt

    with open_or_create_store(docs.config(), Selection()) as store, pytest.raises(KeyboardInterrupt):
        run_scan(store, Selection(deep=True), interrupt)
    reads.clear()
    assert content(docs.scan())["files_read"] == 6
    assert len(reads) == 2


def test_a_budget_that_cannot_get_round_says_what_would(docs):
    docs.configure(f"verify = {{ budget = '5B', every = '20m' }}\n{RULE}")
    details = registry(docs.check(), "docs")["details"]
    assert "cannot read 30 bytes within 20 minutes. That takes a budget of 1MB" in details["notes"][0]
    assert "5 files (25 bytes) has not been read" in details["left_out"][0]


def test_a_file_with_an_absent_rows_checksum_is_not_stray(docs):
    (docs.folder / "up/d2").rename(docs.folder / "up/renamed")
    docs.files("up/stray")
    for _ in range(2):
        report = docs.scan()
        assert found(report) == {"phantom:docs": ["2"], "stray_file:docs": ["stray"]}
        assert "renamed" in report.findings[0].unit_set.first(1)[0].detail


def test_a_moved_file_that_is_larger_than_the_budget_is_recognised_too(docs):
    docs.configure(f"verify.budget = '4B'\n{RULE}")
    (docs.folder / "up/d2").rename(docs.folder / "up/renamed")
    report = docs.scan()
    assert found(report) == {"phantom:docs": ["2"]}
    assert content(report)["files_read"] == 1


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from([-2.0, -1.0, 5.0, 9.0])), min_size=1), st.integers(1, 25))
def test_every_file_comes_round_within_the_budget_even_while_small_ones_keep_changing(files, budget):
    waiting = [Due(0, f"f{number}", size, "", "", rank, False, True) for number, (size, rank) in enumerate(files)]
    busy, large_file_first = [Due(0, "busy", 0, "", "", -2.0, False, True)], False
    for _ in range(2 * len(files)):
        choice = FilesToRead(Packed(Due, busy + waiting), budget, large_file_first=large_file_first)
        assert len(choice.files) > 0
        assert sum(each.size for each in choice.files) <= budget or len(choice.files) == 1
        large_file_first = choice.passed_over_a_large_file
        waiting = [each for each in waiting if each not in list(choice.files)]
    assert waiting == []
