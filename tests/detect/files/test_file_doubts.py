"""What is pending, what is not believed, and what is said about each unit."""

import os

import pytest

from stocktake.detect import schedule
from stocktake.detect.files import ignored
from tests.support.files import details, files_config, two_registries
from tests.support.site import DOCS_CONFIG, found, registry


def statuses(site):
    return dict(site.sql("SELECT coalesce_key, status FROM stocktake.system_issues"))


@pytest.mark.parametrize(
    ("kind", "now", "long_ago"),
    [("timestamptz", "now()", "'2020-01-01'"), ("bigint", "extract(epoch FROM now()) * 1000", "1500000000000")],
)
def test_a_row_that_changed_within_grace_is_pending(site, kind, now, long_ago):
    site.docs(["a", "slow", "lost"], ["a"], files_config("changed = 'made'"))
    site.sql(f"ALTER TABLE docs ADD made {kind} DEFAULT {long_ago}; UPDATE docs SET made = {now} WHERE id = 2")
    report = site.check()
    assert found(report) == {"phantom:docs": ["3"]}
    assert registry(report, "docs")["details"]["gap_parts"] == {"phantoms": 1, "pending_rows": 1}


def test_the_scans_grace_is_the_default_of_a_rule(site):
    site.docs(["a"], ["a", "two-days-old"], f"scan.grace = '3d'\n{DOCS_CONFIG}")
    assert found(site.check()) == {}
    site.configure("scan.grace = '3d'\n" + files_config("grace = '1d'"))
    assert found(site.check()) == {"stray_file:docs": ["two-days-old"]}


def test_a_pending_row_or_file_resolves_nothing(site):
    site.docs(["a", "lost"], ["a", "extra"], files_config("changed = 'made'"))
    site.sql("ALTER TABLE docs ADD made timestamptz DEFAULT '2020-01-01'")
    site.scan()
    site.sql("UPDATE docs SET made = now()")
    os.utime(site.folder / "up/extra")
    site.scan()
    assert statuses(site) == {"phantom:docs": "open", "stray_file:docs": "open"}
    (site.folder / "up/extra").rename(site.folder / "up/lost")
    site.scan()
    assert statuses(site) == {"phantom:docs": "resolved", "stray_file:docs": "resolved"}


def test_a_row_that_names_another_absent_file_between_the_looks_stays_in_its_issue(site, between_looks):
    site.docs(["a", "lost"], ["a"])
    site.scan()
    between_looks(lambda: site.sql("UPDATE docs SET path = path || 'x' WHERE id = 2"))
    site.scan()
    assert statuses(site) == {"phantom:docs": "open"}


def test_a_new_suspect_gets_time_to_settle_and_a_known_one_does_not(site, monkeypatch):
    site.docs(["a", "lost"], ["a"], f"scan.settle = '1h'\n{DOCS_CONFIG}")
    site.scan()
    waits = []
    monkeypatch.setattr(schedule.time, "sleep", waits.append)
    site.scan()
    assert max(waits) < 60
    site.sql("INSERT INTO docs (path) VALUES ('late')")
    site.scan()
    assert max(waits) > 60


def test_a_busy_row_without_a_key_is_named_by_its_path(site, between_looks):
    site.docs(["a", "gone", "gone"], ["a"])
    site.sql("ALTER TABLE docs DROP CONSTRAINT docs_pkey")
    between_looks(lambda: site.sql("UPDATE docs SET id = id + 10"))
    assert found(site.check()) == {"phantom:docs": ["gone", "gone #2"]}


def test_each_row_that_shares_a_key_counts(site):
    site.docs(["a", "x", "y", "y"], ["a"], f"registry.docs.key = 'batch'\n{DOCS_CONFIG}")
    site.sql("ALTER TABLE docs ADD batch int DEFAULT 7")
    assert found(site.check()) == {"phantom:docs": ["7", "7 #2", "7 #3"]}


def test_grants_on_the_key_and_the_path_are_enough(site):
    site.docs(["a", "gone"], ["a"])
    site.sql("ALTER TABLE docs ADD title text")
    site.read_as("GRANT SELECT (id, path) ON docs TO {role}")
    assert found(site.check()) == {"phantom:docs": ["2"]}


@pytest.mark.parametrize(
    ("absent", "present", "options", "condition"),
    [(11, 1, "", "unverifiable"), (10, 1, "", "phantom"), (18, 2, "", "phantom"), (11, 1, "marker = '0'", "phantom")],
)
def test_a_root_that_lacks_nearly_everything_needs_a_marker(site, absent, present, options, condition):
    names = list(map(str, range(absent + present)))
    site.docs(names, names[:present], files_config(options or "required = false"))
    [finding] = site.check().findings
    assert finding.condition == condition
    assert str(absent) in finding.summary


def test_nothing_is_stray_while_a_registry_that_links_into_the_root_is_unreadable(site):
    site.docs(["a"], ["a", "shared"])
    site.files("other/plain")
    two_registries(site, "other", ["link"])
    site.read_as("GRANT SELECT ON docs TO {role}")
    assert found(site.check()) == {"unverifiable:extras": 1, "stray_file:docs": ["shared"]}
    (site.folder / "other/link").symlink_to("../up/shared")
    report = site.check()
    assert found(report) == {"unverifiable:extras": 1}
    assert registry(report, "docs")["verification_status"] == "unverified"


def test_one_folder_under_two_names_is_one_root(site):
    site.docs(["a"], ["a", "b", "x"])
    (site.folder / "alias").symlink_to("up")
    two_registries(site, "alias", ["b"])
    assert found(site.check()) == {"stray_file:docs": ["x"]}


def test_a_derived_pattern_cannot_hang_a_scan(site, monkeypatch):
    monkeypatch.setattr(ignored, "_FIRST_SECONDS", 0.05)
    site.docs(["a"], ["a", "a" * 80 + "!"], files_config(r"derived = '^(?P<stem>(a|aa)+)\2$'"))
    [finding] = site.check().findings
    assert finding.condition == "unverifiable"
    assert "`derived`" in finding.summary


def test_an_ignore_pattern_cannot_hang_a_scan(site, monkeypatch):
    monkeypatch.setattr(ignored, "_FIRST_SECONDS", 0.05)
    site.docs(["a"], ["a", "b" + "a" * 200], files_config(f"ignore = '{'*a' * 12}*b'"))
    assert found(site.check()) in ({"stray_file:docs": ["b" + "a" * 200]}, {"unverifiable:docs": 1})


def test_an_ignore_pattern_with_many_stars_still_ignores(site):
    site.docs(["a"], ["a", "x/1-2-3.tmp", "x/1-2.tmp"], files_config("ignore = '*-*-*.tmp'"))
    assert found(site.check()) == {"stray_file:docs": ["x/1-2.tmp"]}


def test_a_closed_quarantine_is_a_note_and_no_finding(site, monkeypatch):
    site.docs(["a"], ["a", ".stocktake-quarantine/7-token/b"])
    monkeypatch.setattr(os, "access", lambda *_, **__: False)  # root, who often runs the tests, cannot be denied
    report = site.check()
    assert found(report) == {}
    assert "may not enter" in registry(report, "docs")["details"]["notes"][0]


def test_every_unit_has_its_detail_and_every_finding_its_command(site):
    site.docs(["a", "gone", "/etc/x", "B"], ["a", "b"], files_config("size = 'bytes'"))
    site.sql("ALTER TABLE docs ADD bytes int DEFAULT 777, ADD title text; UPDATE docs SET title = 'Lease' WHERE id = 2")
    os.utime(site.write("up/extra", "12345"), (1614859200, 1614859200))
    report = site.check()
    assert details(report, "phantom:docs") == {"2": 'gone is missing (in "Lease")'}
    assert details(report, "stray_file:docs") == {"extra": "5 bytes, modified 2021-03-04 12:00 UTC"}
    assert details(report, "file_mismatch:docs") == {
        "1": "a has 4 bytes, and the row says 777",
        "3": "/etc/x lies outside the root",
        "4": "B differs in case or Unicode form from the file b",
    }
    advice = {finding.condition: finding.next_action for finding in report.findings}
    assert "stocktake plans propose phantom:docs --action restore" in advice["phantom"]
    assert "--match" in advice["stray_file"]
    assert "strip_prefix" in advice["file_mismatch"]


def test_a_detail_leaves_out_a_urls_password_and_signature(site):
    prefixes = "strip_prefix = ['/m/', 'https://cdn/m/']"
    site.docs(["a", "https://me:pw@cdn/b?sig=1", "/m/c?sig=2"], ["a"], files_config(prefixes))
    report = site.check()
    assert details(report, "file_mismatch:docs") == {"2": "https://cdn/b lies outside the root"}
    assert details(report, "phantom:docs") == {"3": "c is missing"}


def test_what_holds_for_a_shared_root_is_said_once(site):
    site.docs(["docs/a"], ["docs/a", "extras/b", "extras/c", "named.pdf"])
    two_registries(site, "up", ["extras/b", "extras/c"])
    site.configure((site.folder / "stocktake.toml").read_text().replace("required = false", "ignore = 'tmp/'"))
    site.sql("CREATE TABLE notes AS SELECT 'See named.pdf' body")
    site.write("up/extras/young", age=1)
    docs, extras = (registry(site.check(), code)["details"] for code in ("docs", "extras"))
    assert docs["pending_files"] == 0
    assert extras["pending_files"] == 1
    assert "tmp/" in docs["left_out"][0]
    assert "left_out" not in extras
    assert "roots" not in docs
    assert extras["roots"][0]["mentioned"]["count"] == 1


def test_a_file_that_is_made_again_is_not_to_be_restored(site):
    site.docs(["a", "gone"], ["a"], files_config("remake = 'Run the thumbnailer.'"))
    assert site.check().findings[0].next_action == "Run the thumbnailer."


def test_an_absent_rows_detail_says_where_its_file_may_be(site):
    rows = ["a", "2023/moved.pdf", "renamed.pdf", "saved.pdf"]
    site.docs(rows, ["a", "2024/moved.pdf", "other.pdf", "twice.pdf"], files_config("checksum = 'sum', backup = 'b'"))
    site.sql("ALTER TABLE docs ADD sum text; UPDATE docs SET sum = md5('up/other.pdf') WHERE id = 3")
    site.write("up/twice.pdf", "up/other.pdf")
    site.files("b/saved.pdf")
    report = site.check()
    assert found(report) == {"phantom:docs": ["2", "3", "4"]}
    assert details(report, "phantom:docs") == {
        "2": "2023/moved.pdf is missing",
        "3": "renamed.pdf is missing, and other.pdf has its checksum",
        "4": f"saved.pdf is missing, and a copy is in the backup {site.folder}/b/",
    }
    assert registry(report, "docs")["actual"] == 1
