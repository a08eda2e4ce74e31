"""Removal on a site whose configuration is incomplete, or whose database is the wrong one."""

import hashlib
import json
import os
import shutil
from datetime import timedelta

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.purge import find_purgeable, purge_one
from stocktake.errors import Refused, Unreadable
from tests.support.site import DOCS_CONFIG, TWO_DAYS, found

CONFIG = f"scan.grace = '0s'\n{DOCS_CONFIG}"


def plan(cleanup):
    cleanup.scan()
    return cleanup.propose("stray_file:docs", "quarantine")


def purge_all(site):
    with site.store() as store:
        return " ".join(purge_one(store, each, "ops") for each in find_purgeable(store, timedelta()))


def in_quarantine(site):
    return sorted(path.name for path in (site.folder / "up/.stocktake-quarantine").rglob("*.pdf"))


@pytest.fixture
def two_strays(site):
    site.docs(["a.pdf"], ["a.pdf", "x/late.pdf", "x/old.pdf"], CONFIG)
    site.sql("CREATE TABLE notes (body text)")


@pytest.mark.usefixtures("two_strays")
class TestMentions:
    def test_one_that_arrives_before_the_plan_is_applied(self, site, cleanup):
        plan_id = plan(cleanup)
        site.sql("INSERT INTO notes VALUES ('[form](/up/x/late.pdf)')")
        assert cleanup.states(cleanup.apply(plan_id)) == {"x/late.pdf": "skipped", "x/old.pdf": "done"}
        assert (site.folder / "up/x/late.pdf").exists()

    def test_one_that_arrives_before_the_purge(self, site, cleanup):
        plan_id = cleanup.apply(plan(cleanup))
        site.sql("INSERT INTO notes VALUES ('[form](/up/x/late.pdf)')")
        assert "Kept 1 file (public.notes.body mentions it)" in purge_all(site)
        assert in_quarantine(site) == ["late.pdf"]
        cleanup.undo(plan_id)
        assert (site.folder / "up/x/late.pdf").exists()

    def test_an_unreadable_table_stops_every_step(self, site, cleanup):
        role = site.read_as("GRANT SELECT ON docs TO {role}")
        site.env["STOCKTAKE_CLEANUP_URL"] = site.env["STOCKTAKE_DATABASE_URL"]
        with pytest.raises(Refused, match=r"public\.notes.*mentions\.skip"):
            plan(cleanup)
        site.sql(f"GRANT SELECT ON notes TO {role}")
        plan_id = plan(cleanup)
        site.sql(f"REVOKE SELECT ON notes FROM {role}")
        assert cleanup.status(cleanup.apply(plan_id)) == "failed"
        assert in_quarantine(site) == []
        site.sql(f"GRANT SELECT ON notes TO {role}")
        cleanup.apply(plan(cleanup))
        site.sql(f"REVOKE SELECT ON notes FROM {role}")
        with pytest.raises(Refused, match=r"public\.notes"):
            purge_all(site)
        assert in_quarantine(site) == ["late.pdf", "old.pdf"]


@pytest.mark.parametrize(
    ("rows", "strays", "age", "reason"),
    [
        (0, ["b.pdf"], TWO_DAYS, "No row refers to any file"),
        (99, [f"tenant/{number}/b.pdf" for number in range(11)], TWO_DAYS, "11 files from tenant/"),
        (99, [f"tenant/{number}/b.pdf" for number in range(10)], TWO_DAYS, None),
        (99, [f"docs/b{number}.pdf" for number in range(11)], TWO_DAYS, None),
        (99, ["docs/b.pdf"], TWO_DAYS - 3700, "old dump"),
        (99, ["docs/b.pdf"], TWO_DAYS - 3500, None),
    ],
)
def test_signs_of_a_wrong_database_or_a_missing_rule_need_consent(site, cleanup, rows, strays, age, reason):
    paths = [f"docs/{number}/a.pdf" for number in range(rows)]
    site.docs(paths, paths, CONFIG)
    for stray in strays:
        site.write(f"up/{stray}", age=age)
    plan_id = plan(cleanup)
    if reason:
        with pytest.raises(Refused, match=reason):
            cleanup.approve(plan_id)
    assert cleanup.status(cleanup.apply(plan_id, allow_large=bool(reason))) == "applied"


AN_ID = "0b7c6a1e-51f4-4e0c-9d55-7a3f0c2e8b19"


@pytest.mark.parametrize(
    ("stray", "value", "is_named"),
    [
        ("scorm/course1/js/app.js", "scorm/course1", True),
        ("scorm/course1/app.js", '{"home": "https:\\/\\/example.org\\/scorm\\/course1\\/"}', True),
        (f"albums/{AN_ID}/1.jpg", AN_ID, True),
        ("scorm/course1/app.js", "scorm/course12", False),
        ("scorm/course1/app.js", "scorm/course1/other.js", False),
        ("old/app.js", "old", False),
        ("2024/03/app.js", "2024/03", False),
    ],
)
def test_taking_from_a_folder_that_a_value_names_needs_consent(site, cleanup, stray, value, is_named):
    site.docs(["docs/known/a.pdf"], ["docs/known/a.pdf", stray], CONFIG)
    site.sql("CREATE TABLE courses AS SELECT %s::text AS home", [value])
    reasons = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert ["(public.courses.home)" in reason for reason in reasons] == [True] * is_named


@pytest.mark.parametrize(
    ("folder", "value"),
    [
        ("albums/oslo", "<dir>albums/oslo</dir>"),
        ("albums/bern", "[pictures](/media/albums/bern/)"),
        ("albums/kyiv", "---\ndir: albums/kyiv\n"),
        ("albums/Summer holiday in St. Louis", "albums/Summer holiday in St. Louis"),
    ],
)
def test_a_folder_is_named_in_any_markup(site, cleanup, folder, value):
    site.docs(["a.pdf"], ["a.pdf", f"{folder}/b.png"], CONFIG)
    site.sql("CREATE TABLE albums AS SELECT %s::text AS home", [value])
    [reason] = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert f"{folder}/ (public.albums.home)" in reason


@pytest.mark.parametrize(
    ("known", "value", "sign"),
    [
        (["albums/0123456789abcdef/cover.jpg"], "albums/0123456789abcdef", "(public.albums.home)"),
        (["albums/0123456789abcdef/cover.jpg"], "0123456789abcdef", None),
        ([f"albums/0123456789abcdef/{number}.jpg" for number in range(11)], "albums/0123456789abcdef", None),
        (["albums/0123456789abcdef/cover.jpg"], "https://example.org/albums/0123456789abcdef", None),
    ],
)
def test_a_folder_of_which_rows_know_only_a_little(site, cleanup, known, value, sign):
    site.docs(known, [*known, "albums/0123456789abcdef/b.png"], CONFIG)
    site.sql("CREATE TABLE albums AS SELECT %s::text AS home", [value])
    reasons = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert [sign in reason for reason in reasons] == [True] * bool(sign)


@pytest.mark.parametrize(("page", "is_large"), [("<img src=fig%201.png>", True), ("<img src=other.png>", False)])
def test_taking_what_a_page_uses_needs_consent(site, cleanup, page, is_large):
    config = CONFIG.replace("'path'", "'path', ignore = 'index.html'")
    site.docs(["course/index.html"], ["course/index.html", "course/fig 1.png"], config)
    (site.folder / "up/course/index.html").write_text(page)
    reasons = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert ["may use: course/index.html" in reason for reason in reasons] == [True] * is_large


def test_a_path_in_a_table_without_a_rule_may_start_in_any_folder(site, cleanup):
    own = ["2024/logo.png", "2024/map.png"]
    site.docs(own, [*own, "sites/2/2024/logo.png", "sites/2/2024/map.png"], CONFIG)
    site.sql("CREATE TABLE tenant_2_files AS SELECT '2024/logo.png' AS path")
    assert list(cleanup.states(plan(cleanup))) == ["sites/2/2024/map.png"]


def test_a_mention_is_not_taken_for_one_of_the_file_whose_name_it_begins_with(site, cleanup):
    original = "docs/annual-report-2024.pdf"
    site.docs([original], [original, f"{original} (1)", "docs/old.pdf"], CONFIG)
    site.sql("CREATE TABLE notes AS SELECT %s::text AS body", [f"{original} (1)"])
    assert list(cleanup.states(plan(cleanup))) == ["docs/old.pdf"]


def test_a_plan_lists_no_file_that_grace_would_skip(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "just-copied.pdf"])
    with pytest.raises(Refused, match="grace"):
        plan(cleanup)


def test_the_only_copy_of_an_absent_file_is_neither_moved_nor_purged(site, cleanup):
    config = "verify.budget = '0B'\n" + CONFIG.replace("'path'", "'path', checksum = 'md5'")
    site.docs(["a.pdf"], ["a.pdf", "renamed.pdf", "late.pdf", "old.pdf"], config)
    site.sql("ALTER TABLE docs ADD md5 text; INSERT INTO docs VALUES (2, 'b.pdf', md5('up/renamed.pdf'))")
    plan_id = cleanup.apply(plan(cleanup))
    assert cleanup.states(plan_id) == {"late.pdf": "done", "old.pdf": "done"}
    site.sql("INSERT INTO docs VALUES (3, 'c.pdf', %s)", [hashlib.sha256(b"up/late.pdf").hexdigest()])
    purge_all(site)
    assert in_quarantine(site) == ["late.pdf"]


@pytest.mark.usefixtures("two_strays")
class TestPlaces:
    def replace_the_root_by_a_copy(self, site):
        (site.folder / "up").rename(site.folder / "original")
        shutil.copytree(site.folder / "original", site.folder / "up")

    def test_a_plan_is_not_applied_to_a_copy_of_its_root(self, site, cleanup):
        plan_id = plan(cleanup)
        self.replace_the_root_by_a_copy(site)
        assert "not the folder" in cleanup.do(plans.find_plan, cleanup.apply(plan_id)).outcome
        assert in_quarantine(site) == []

    def test_nor_undone_there(self, site, cleanup):
        plan_id = cleanup.apply(plan(cleanup))
        self.replace_the_root_by_a_copy(site)
        with pytest.raises(Unreadable, match="not the folder"):
            cleanup.undo(plan_id)
        assert in_quarantine(site) == ["late.pdf", "old.pdf"]

    @pytest.mark.parametrize(
        "config",
        ["registry.papers = { table = 'docs', files = { root = './up/', column = 'path' } }", "[registry.notes]"],
    )
    def test_a_purge_outlives_its_registry(self, site, cleanup, config):
        cleanup.apply(plan(cleanup))
        site.configure(config)
        site.sql("INSERT INTO docs (path) VALUES ('x/late.pdf')")
        assert "Deleted 1 file, which freed 12 bytes" in purge_all(site)
        assert in_quarantine(site) == ["late.pdf"]

    def test_a_purge_outlives_its_store_but_serves_only_its_own_database(self, site, new_site, cleanup):
        cleanup.apply(plan(cleanup))
        staging = new_site()
        staging.docs(["a.pdf"], [], f"registry.docs.files = {{ root = '{site.folder}/up', column = 'path' }}")
        staging.scan()
        assert purge_all(staging) == ""
        site.sql("DROP SCHEMA stocktake CASCADE; INSERT INTO notes VALUES ('late.pdf')")
        site.scan()
        assert "(no plan): Deleted 1 file" in purge_all(site)
        assert in_quarantine(site) == ["late.pdf"]

    def test_nor_a_database_of_the_same_name_on_another_server(self, site, cleanup):
        cleanup.apply(plan(cleanup))
        [manifest] = site.folder.rglob("manifest.json")
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"system_identifier": "1"}))
        site.sql("DROP SCHEMA stocktake CASCADE")
        site.scan()
        assert purge_all(site) == ""

    def test_a_purge_keeps_what_is_ignored_by_now(self, site, cleanup):
        cleanup.apply(plan(cleanup))
        site.configure(CONFIG.replace("'path'", "'path', ignore = ['late.*']"))
        purge_all(site)
        assert in_quarantine(site) == ["late.pdf"]


def test_a_link_in_another_root_keeps_its_target(site, cleanup):
    other = "registry.pages.files = { root = 'pub', column = 'path' }"
    site.sql("CREATE TABLE pages AS SELECT 1 id, 'p.pdf' path; ALTER TABLE pages ADD PRIMARY KEY (id)")
    site.write("pub/p.pdf")
    site.docs(["a.pdf"], ["a.pdf", "v3.pdf", "v4.pdf", "old.pdf"], f"{other}\n{CONFIG}")
    os.symlink("../up/v3.pdf", site.folder / "pub/latest.pdf")
    plan_id = plan(cleanup)
    os.symlink("../up/v4.pdf", site.folder / "pub/next.pdf")
    assert cleanup.states(cleanup.apply(plan_id)) == {"old.pdf": "done", "v4.pdf": "skipped"}


def test_a_link_that_stays_keeps_its_target(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "v3.pdf", "v4.pdf", "old.pdf"], CONFIG)
    site.sql("CREATE TABLE notes AS SELECT '<a href=/up/latest.pdf>, and next.pdf' body")
    os.symlink("v3.pdf", site.folder / "up/latest.pdf")
    plan_id = plan(cleanup)
    os.symlink("v4.pdf", site.folder / "up/next.pdf")
    assert cleanup.states(cleanup.apply(plan_id)) == {"old.pdf": "done", "v4.pdf": "skipped"}


@pytest.mark.parametrize(("rows", "young", "age"), [([], "a_small.pdf", 60), (["f.pdf"], "f.pdf", -(10**7))])
def test_a_new_thumbnail_or_a_wrong_clock_does_not_hide_an_old_dump(site, cleanup, rows, young, age):
    site.docs(["a.pdf", *rows], ["a.pdf"], CONFIG.replace("'path'", "'path', derived = '^(?P<stem>.+)_small'"))
    site.write(f"up/{young}", age=age)
    site.write("up/uploaded-since.pdf", age=3600)
    with pytest.raises(Refused, match="old dump"):
        cleanup.approve(plan(cleanup))


@pytest.mark.parametrize("step", ["apply", "purge"])
def test_a_folder_that_is_named_only_after_the_plan_was_made_stays(site, cleanup, step):
    site.docs(["a.pdf"], ["a.pdf", "scorm/approved/1.pdf", "scorm/late/2.pdf", "scorm/old/3.pdf"], CONFIG)
    site.sql("CREATE TABLE courses AS SELECT 'scorm/approved' AS home")
    plan_id = plan(cleanup)
    if step == "purge":
        cleanup.apply(plan_id, allow_large=True)
    site.sql("INSERT INTO courses VALUES ('scorm/late')")
    if step == "apply":
        assert cleanup.states(cleanup.apply(plan_id, allow_large=True))["scorm/late/2.pdf"] == "skipped"
    purge_all(site)
    assert sorted(path.name for path in site.folder.rglob("*.pdf")) == ["2.pdf", "a.pdf"]


def test_the_thumbnail_of_a_links_target_is_not_stray(site, cleanup):
    config = CONFIG.replace("'path'", "'path', derived = '(?P<stem>.+)-small'")
    site.docs(["a.pdf"], ["a.pdf", "v3.pdf", "v3-small.pdf", "old.pdf"], config)
    site.sql("CREATE TABLE notes AS SELECT 'see latest.pdf' body")
    os.symlink("v3.pdf", site.folder / "up/latest.pdf")
    assert found(site.check()) == {"stray_file:docs": ["old.pdf"]}


@pytest.mark.parametrize(
    ("stray", "is_large"),
    [
        ("talk.en.vtt", True),
        ("talk.mp4.webm", True),
        ("talk-150x150.jpg", True),
        ("talk@2x.png", True),
        ("talk.mp4.part", False),
        ("talk-2.mp4", False),
        ("other/talk.vtt", False),
    ],
)
def test_taking_a_companion_of_a_rows_file_needs_consent(site, cleanup, stray, is_large):
    site.docs(["talk.mp4"], ["talk.mp4", stray], CONFIG)
    reasons = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert [f"a file that stays: {stray}" in reason for reason in reasons] == [True] * is_large


def test_a_purge_keeps_the_companion_of_a_file_that_is_needed_again(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "talk.mp4", "talk.pdf", "old.pdf"], CONFIG)
    cleanup.apply(plan(cleanup))
    site.sql("INSERT INTO docs (path) VALUES ('talk.mp4')")
    purge_all(site)
    assert in_quarantine(site) == ["talk.pdf"]


@pytest.mark.parametrize("page", ["style.css", "scene.gltf", "README.md"])
def test_other_files_than_html_use_the_files_around_them(site, cleanup, page):
    site.docs([f"kit/{page}"], [f"kit/{page}", "kit/img/wood.png"], CONFIG)
    site.write(f"up/kit/{page}", "(img/wood.png)")
    [reason] = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert f"may use: kit/{page}" in reason


@pytest.mark.parametrize("step", ["plan", "apply"])
def test_the_companion_of_a_file_that_only_a_mention_keeps(site, cleanup, step):
    site.docs(["a.pdf"], ["a.pdf", "talk.mp4", "talk.en.vtt", "old.pdf"], CONFIG)
    mention = "CREATE TABLE videos AS SELECT 'talk.mp4' AS path"
    if step == "plan":
        site.sql(mention)
        with pytest.raises(Refused, match=r"talk\.en\.vtt"):
            cleanup.approve(plan(cleanup))
        return
    plan_id = plan(cleanup)
    site.sql(mention)
    cleanup.apply(plan_id)
    purge_all(site)
    assert list(site.folder.rglob("talk.en.vtt"))
    assert not list(site.folder.rglob("old.pdf"))


@pytest.mark.parametrize(
    ("page", "text", "stray", "is_large"),
    [
        ("index.html", "<img src=wood.png>", "wood.png", True),
        ("kit/css/style.css", "a { background: url(../img/wood.png) }", "kit/img/wood.png", True),
        ("notes/trip.md", "See a/b and ![it](my%20img/wood.png)", "notes/my img/wood.png", True),
        ("notes/trip.md", "![it](https://example.org/media/img/wood.png?v=2)", "img/wood.png", True),
        ("notes/trip.md", "![it](./wood.png)", "notes/wood.png", True),
        ("notes/trip.md", "![it](other/wood.png)", "notes/wood.png", False),
        ("notes/trip.md", "![it](wood.png)", "img/wood.png", False),
    ],
)
def test_a_page_anywhere_that_links_to_the_file(site, cleanup, page, text, stray, is_large):
    known = [page, *(f"notes/{number}.md" for number in range(12))]
    site.docs(known, [*known, stray], CONFIG)
    site.write(f"up/{page}", text)
    reasons = cleanup.do(plans.find_plan, plan(cleanup)).large_reasons
    assert [f"may use: {page}" in reason for reason in reasons] == [True] * is_large


@pytest.mark.parametrize("step", ["apply", "purge"])
def test_what_a_file_in_doubt_uses_stays_with_it(site, cleanup, step):
    site.docs(["a.pdf"], ["a.pdf", "v/talk.mp4", "v/talk.m3u8", "v/blob.ts", "old.pdf"], CONFIG)
    site.write("up/v/talk.m3u8", "#EXTM3U\nsegment0.ts\n")
    site.write("up/blob.ts")
    (site.folder / "up/v/segment0.ts").symlink_to("../blob.ts")
    plan_id = plan(cleanup)
    if step == "purge":
        cleanup.apply(plan_id)
    site.sql("INSERT INTO docs (path) VALUES ('v/talk.mp4')")
    if step == "apply":
        cleanup.apply(plan_id)
        assert (site.folder / "up/v/segment0.ts").read_text() == "up/blob.ts"
    purge_all(site)
    assert sorted(path.name for path in site.folder.rglob("*.ts")) == ["blob.ts", "blob.ts", "segment0.ts"]
    assert not list(site.folder.rglob("old.pdf"))


def test_an_ignored_sidecar_keeps_no_file(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "old.pdf", "old.json"], CONFIG.replace("'path'", "'path', ignore = '*.json'"))
    cleanup.apply(plan(cleanup))
    assert "Deleted 1 file" in purge_all(site)


def test_a_purge_follows_pages_that_link_to_each_other(site, cleanup):
    pages = [f"{number}.html" for number in range(5)]
    site.docs(["a.pdf"], ["a.pdf", "old.pdf", "last.pdf"], CONFIG)
    for page, following in zip(pages, [*pages[1:], "last.pdf"], strict=True):
        site.write(f"up/{page}", f'<a href="{following}">')
    cleanup.apply(plan(cleanup))
    site.sql("INSERT INTO docs (path) VALUES ('0.html')")
    purge_all(site)
    assert in_quarantine(site) == ["last.pdf"]
