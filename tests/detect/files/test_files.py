import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.model import Decisions
from stocktake.core.paths import fold, fold_all
from stocktake.db.reader import Reader
from stocktake.detect.files import stray
from stocktake.detect.files.roots import roots
from stocktake.detect.files.stray import unclaimed_files
from stocktake.files.spellings import are_plain
from stocktake.integrations.file_store import is_plain
from stocktake.site.survey import Site
from tests.support.files import files_config, two_registries
from tests.support.site import DOCS, DOCS_CONFIG, found, registry


def test_a_healthy_site_has_no_finding_however_paths_are_spelled(site):
    rows = ["./a", "d//b", f"{site.folder}/up/c", "d/../a", None, "", ".hidden", "../up/e"]
    site.docs(rows, ["a", "d/b", "c", ".hidden", "e", "Thumbs.db", "d/@eaDir/x", "lost+found/y", "d/._b", ".nfs01"])
    report = site.check()
    assert found(report) == {}
    assert registry(report, "docs")["details"]["gap_parts"] == {"rows_without_a_path": 2, "rows_that_share_a_file": 1}
    assert registry(report, "docs")["details"]["ignored_files"] == 5


def test_an_absent_file_is_a_phantom_and_an_extra_one_is_stray(site):
    site.docs(["a", "gone", "d"], ["a", "d/extra"])
    report = site.check()
    assert found(report) == {"phantom:docs": ["2", "3"], "stray_file:docs": ["d/extra"]}
    figures = {"counted": 3, "actual": 2, "orphan": 1, "phantom": 2, "gap": 1}
    assert figures.items() <= report.findings[0].evidence.items()


def test_a_required_path_may_not_be_empty(site):
    site.docs(["a", None, ""], ["a"], files_config("required = true"))
    assert found(site.check()) == {"phantom:docs": ["2", "3"]}


def test_a_twin_in_case_or_unicode_form_is_neither_phantom_nor_stray(site):
    site.docs(["Photo.JPG", "Huế"], ["photo.jpg", unicodedata.normalize("NFD", "Huế")])
    assert found(site.check()) == {"file_mismatch:docs": ["1", "2"]}


def test_beside_the_exact_file_a_twin_is_stray(site):
    site.docs(["Photo"], ["Photo", "photo"])
    if len(os.listdir(site.folder / "up")) < 2:
        pytest.skip("this disk ignores case")
    assert found(site.check()) == {"stray_file:docs": ["photo"]}


@pytest.mark.parametrize("path", ["../elsewhere", "/etc/hostname", "../up2/a"])
def test_a_path_outside_the_root_is_a_mismatch(site, path):
    site.docs(["a", path], ["a"])
    assert found(site.check()) == {"file_mismatch:docs": ["2"]}


def test_sizes_are_compared_where_a_row_has_one(site):
    site.docs(["a", "b", "c", "gone"], ["a", "b", "c"], files_config("size = 'bytes'"))
    site.sql("ALTER TABLE docs ADD bytes numeric(9, 1); UPDATE docs SET bytes = (ARRAY[4, 5, NULL, 1])[id]")
    assert found(site.check()) == {"file_mismatch:docs": ["2"], "phantom:docs": ["4"]}


def test_prefix_ignore_and_derived(site):
    options = "strip_prefix = '/media/', ignore = ['tmp/', '*.log'], derived = '^(?P<stem>.+)_small\\.png$'"
    files = ["d/a.jpg", "a_small.png", "b_small.png", "tmp/x", "tmp/kept", "d/e.log"]
    site.docs(["/media/d/a.jpg", "/media/tmp/kept"], files, files_config(options))
    report = site.check()
    assert found(report) == {"stray_file:docs": ["b_small.png"]}
    assert registry(report, "docs")["actual"] == 2


def test_a_new_file_is_pending_and_one_from_the_far_future_is_not(site):
    site.docs(["a"], ["a"])
    site.write("up/new", age=60)
    site.write("up/future", age=-10 * 86400)
    report = site.check()
    assert found(report) == {"stray_file:docs": ["future"]}
    assert registry(report, "docs")["details"]["pending_files"] == 1


def test_whatever_a_link_leads_through_is_not_stray(site):
    site.docs(["first", "alias/b", "outside/c", "dangling"], ["real", "folder/b"])
    site.files("elsewhere/c", "elsewhere/not-listed")
    links = {
        "first": "second",
        "second": "real",
        "alias": "folder",
        "outside": "../elsewhere",
        "dangling": "no",
        "loop": "loop",
    }
    for name, target in links.items():
        (site.folder / "up" / name).symlink_to(target)
    assert found(site.check()) == {"phantom:docs": ["4"]}


def test_the_deepest_root_reports_a_stray(site):
    site.docs(["a", "inner/b"], ["a", "x", "inner/b", "inner/c", "inner/y"])
    two_registries(site, "up/inner", ["c"])
    expected = {"stray_file:docs": ["x"], "stray_file:extras": ["y"]}
    assert found(site.check()) == expected
    assert found(site.check("extras")) == {"stray_file:extras": ["y"]}


def test_a_link_from_another_root_keeps_a_file_from_being_stray(site):
    site.docs(["a"], ["a", "shared"])
    (site.folder / "other").mkdir()
    (site.folder / "other/link").symlink_to("../up/shared")
    two_registries(site, "other", ["link"])
    assert found(site.check("docs")) == {}


def test_nothing_is_stray_while_a_registry_in_the_same_root_is_unreadable(site):
    site.docs(["a", "gone"], ["a", "b"])
    two_registries(site, "up", ["b"])
    site.read_as("GRANT SELECT ON docs TO {role}")
    report = site.check()
    assert found(report) == {"unverifiable:extras": 1, "phantom:docs": ["2"]}
    assert registry(report, "docs")["orphan"] is None
    assert found(site.check("docs")) == {"unverifiable:docs": 1, "phantom:docs": ["2"]}


def test_nothing_is_stray_while_a_table_in_the_same_root_is_missing(site):
    site.docs(["a"], ["a", "b"])
    two_registries(site, "up", ["b"])
    site.sql("DROP TABLE extras")
    report = site.check()
    assert found(report) == {"missing_table:extras": ["extras"]}
    assert registry(report, "docs")["verification_status"] == "unverified"


@pytest.mark.parametrize(
    ("files", "options"), [([], "required = false"), ([".gitkeep"], "required = false"), (["a"], "marker = '.here'")]
)
def test_an_unmounted_volume_is_not_a_mass_deletion(site, files, options):
    site.docs(["a", "b"], files, files_config(options))
    report = site.check()
    assert found(report) == {"unverifiable:docs": 1}
    assert (registry(report, "docs")["phantom"], registry(report, "docs")["actual"]) == (None, None)


def test_with_its_marker_an_empty_root_is_believed(site):
    site.docs(["a"], [".here"], files_config("marker = '.here'"))
    assert found(site.check()) == {"phantom:docs": ["1"]}


def test_an_unreadable_folder_is_unverifiable_unless_it_is_ignored(site, monkeypatch):
    site.docs(["a", "private/b"], ["a", "private/b", "lost+found/x"])
    scandir, denied = os.scandir, ["lost+found/"]

    def scandir_as_another_user(path):  # root, who often runs the tests, cannot be denied
        if str(path).endswith(tuple(denied)):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_as_another_user)
    assert found(site.check()) == {}
    denied.append("private/")
    assert found(site.check()) == {"unverifiable:docs": 1}


def test_only_candidates_are_statted(site, monkeypatch):
    site.docs(["a", "b", "gone"], ["a", "b", "stray"])
    stat, statted = os.stat, set()
    monkeypatch.setattr(os, "stat", lambda path, **options: statted.add(str(path)) or stat(path, **options))
    site.check()
    assert {path.rpartition("/up/")[2] for path in statted}.intersection(["a", "b", "stray"]) == {"stray"}


def test_writes_during_a_scan_raise_no_false_alarm(site, between_looks):
    site.docs(["a", "uploading", "deleting"], ["a", "row-follows", "row-is-gone"])

    def finish_everything():
        site.write("up/uploading")
        (site.folder / "up/row-is-gone").unlink()
        site.sql("DELETE FROM docs WHERE path = 'deleting'; INSERT INTO docs (path) VALUES ('row-follows')")

    between_looks(finish_everything)
    assert found(site.check()) == {}


def test_a_root_that_is_swapped_during_a_scan_is_unverifiable(site, between_looks):
    site.docs(["a"], ["a", "stray"])

    def unmount():
        (site.folder / "up").rename(site.folder / "away")
        (site.folder / "up").mkdir()

    between_looks(unmount)
    assert found(site.check()) == {"unverifiable:docs": 1}


names = st.sampled_from(["a", "b", "c", "d/e", "d/f", "g.h", "d/.i"])


@settings(max_examples=25)
@given(rows=st.lists(names | st.none(), max_size=8), files=st.sets(names))
def test_findings_equal_set_differences_and_the_evidence_explains_the_gap(site, rows, files):
    site.sql(f"DROP TABLE IF EXISTS docs; {DOCS}")
    site.sql("INSERT INTO docs (path) SELECT unnest(%s::text[])", [rows])
    for path in site.folder.glob("up/**/*"):
        if path.is_file():
            path.unlink()
    site.files("up/.here", *(f"up/{name}" for name in files))
    site.configure(files_config("marker = '.here'"))
    report = site.check()
    phantoms = [str(number) for number, path in enumerate(rows, 1) if path and path not in files]
    expected = {"phantom:docs": phantoms, "stray_file:docs": sorted(files - set(rows))}
    assert found(report) == {key: units for key, units in expected.items() if units}
    docs = registry(report, "docs")
    assert docs["gap"] == len(rows) - len(files) == sum(docs["details"]["gap_parts"].values())
    assert not {"rows_changed_during_the_scan", "files_of_excluded_rows"} & docs["details"]["gap_parts"].keys()


awkward = st.lists(
    st.sampled_from(["a", "A", "é", "É", ".", "/", "_x", ".log", "tmp", "@eaDir", "?", "%61"]), max_size=5
).map("".join)


@settings(max_examples=60, derandomize=True)
@given(
    rows=st.lists(awkward, max_size=6),
    files=st.lists(awkward.filter(is_plain), min_size=1, max_size=6),
    rule=st.sampled_from(
        ["column = 'path'", "column = 'path', strip_prefix = './'", "template = ['{path}', 'a/{path}_x']"]
    ),
)
def test_the_quick_paths_agree_with_the_plain_ones(site, rows, files, rule):
    assert fold_all(rows) == list(map(fold, rows))
    assert not are_plain(rows) or all(map(is_plain, rows))
    site.sql(f"DROP TABLE IF EXISTS docs; {DOCS}")
    site.sql(
        "INSERT INTO docs (path) SELECT unnest(%s::text[])", [rows + [f"./{name.swapcase()}" for name in files[3:]]]
    )
    site.files("up/.here")
    options = "derived = '(?P<stem>.+)_x', ignore = ['tmp/', '*.log', '!a*', '/A']"
    site.configure(f"registry.docs.files = {{ root = 'up', {rule}, {options} }}")
    with Reader(site.config().urls.watched, site.config().scan) as reader, pytest.MonkeyPatch.context() as patch:
        [root] = roots(Site.survey(site.config(), reader, Decisions()))
        assert root.ignored.among(files) == set(filter(root.is_ignored, files))
        filtered_in_sql = sorted(unclaimed_files(root, files))
        patch.setattr(stray, "_MOST_NAMES", 0)
        assert filtered_in_sql == sorted(unclaimed_files(root, files))


def test_each_file_counts_for_one_registry(site):
    site.docs(["a"], ["a", "x", "b", "inner/c"])
    two_registries(site, "up", ["b"])
    site.sql("CREATE TABLE inner_docs AS SELECT 'c' path")
    config = (site.folder / "stocktake.toml").read_text()
    site.configure(f"{config}\nregistry.inner_docs.files = {{ root = 'up/inner', column = 'path' }}")
    assert {each.code: each.figures.actual for each in site.check().registries} == {
        "docs": 2,
        "extras": 1,
        "inner_docs": 1,
    }


def test_an_inner_roots_files_do_not_make_an_empty_outer_one_believable(site):
    site.docs(["a"], ["inner/b"])
    two_registries(site, "up/inner", ["b"])
    assert found(site.check()) == {"unverifiable:docs": 1}


def test_a_root_that_an_unmonitored_registry_shares_is_not_called_clean(site):
    site.docs(["a"], ["a", "x"], f"catalog.table = 'c'\n{DOCS_CONFIG}")
    site.sql("CREATE TABLE c AS SELECT 'PAGES' code, 'B' source_model, 'File:up' source_location")
    report = site.check("docs")
    assert (found(report), registry(report, "docs")["verification_status"], report.exit_code) == ({}, "unverified", 3)


def test_a_prefix_needs_no_closing_slash_and_a_root_may_lie_beyond_a_link(site):
    site.docs(["/media/a"], ["a"], files_config("strip_prefix = '/media'").replace("'up'", "'../../up'"))
    (site.folder / "releases/5").mkdir(parents=True)
    (site.folder / "stocktake.toml").rename(site.folder / "releases/5/stocktake.toml")
    (site.folder / "current").symlink_to("releases/5")
    site.run("check --config current/stocktake.toml")
