"""Removal on a site whose configuration is incomplete, or whose database is the wrong one."""

import hashlib
import json
import os
import shutil

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.standing import read_standing
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_writer import QuarantineFolder
from tests.support.jobs import Cleanup, Killed, after
from tests.support.site import DOCS_CONFIG, TWO_DAYS, found

CONFIG = f"scan.grace = '0s'\n{DOCS_CONFIG}"


@pytest.fixture
def two_strays(site):
    site.docs(["a.pdf"], ["a.pdf", "x/late.pdf", "x/old.pdf"], CONFIG)
    site.sql("CREATE TABLE notes (body text)")


@pytest.mark.usefixtures("two_strays")
class TestMentions:
    def test_an_unreadable_table_stops_every_step(self, site, cleanup):
        role = site.read_as("GRANT SELECT ON docs TO {role}")
        site.env["STOCKTAKE_CLEANUP_URL"] = site.env["STOCKTAKE_DATABASE_URL"]
        with pytest.raises(Refused, match=r"public\.notes.*mentions\.skip"):
            cleanup.plan_every_stray()
        site.sql(f"GRANT SELECT ON notes TO {role}")
        plan_id = cleanup.plan_every_stray()
        site.sql(f"REVOKE SELECT ON notes FROM {role}")
        assert cleanup.status(cleanup.apply(plan_id)) == "failed"
        assert cleanup.in_quarantine() == []
        site.sql(f"GRANT SELECT ON notes TO {role}")
        cleanup.apply(cleanup.plan_every_stray())
        site.sql(f"REVOKE SELECT ON notes FROM {role}")
        with pytest.raises(Refused, match=r"public\.notes"):
            cleanup.purge()
        assert cleanup.in_quarantine() == ["late.pdf", "old.pdf"]


@pytest.mark.parametrize(
    ("rows", "strays", "age", "reason"),
    [
        (0, ["b.pdf"], TWO_DAYS, "No row refers to any file"),
        (99, [f"tenant/{number}/b.pdf" for number in range(11)], TWO_DAYS, None),
        (99, ["docs/b.pdf"], TWO_DAYS - 3700, "old dump"),
        (99, ["docs/b.pdf"], TWO_DAYS - 3500, None),
    ],
)
def test_signs_of_a_wrong_database_need_consent(site, cleanup, rows, strays, age, reason):
    paths = [f"docs/{number}/a.pdf" for number in range(rows)]
    site.docs(paths, paths, CONFIG)
    for stray in strays:
        site.write(f"up/{stray}", age=age)
    plan_id = cleanup.plan_every_stray()
    if reason:
        with pytest.raises(Refused, match=reason):
            cleanup.approve(plan_id)
    assert cleanup.status(cleanup.apply(plan_id, allow_large=bool(reason))) == "applied"


def test_a_path_in_a_table_without_a_rule_may_start_in_any_folder(site, cleanup):
    own = ["2024/logo.png", "2024/map.png"]
    site.docs(own, [*own, "sites/2/2024/logo.png", "sites/2/2024/map.png"], CONFIG)
    site.sql("CREATE TABLE tenant_2_files AS SELECT '2024/logo.png' AS path")
    assert list(cleanup.states(cleanup.plan_every_stray())) == ["sites/2/2024/map.png"]


def test_a_mention_is_not_taken_for_one_of_the_file_whose_name_it_begins_with(site, cleanup):
    original = "docs/annual-report-2024.pdf"
    site.docs([original], [original, f"{original} (1)", "docs/old.pdf"], CONFIG)
    site.sql("CREATE TABLE notes AS SELECT %s::text AS body", [f"{original} (1)"])
    assert list(cleanup.states(cleanup.plan_every_stray())) == ["docs/old.pdf"]


def test_a_plan_lists_no_file_that_grace_would_skip(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "just-copied.pdf"])
    with pytest.raises(Refused, match="grace"):
        cleanup.plan_every_stray()


def test_the_only_copy_of_an_absent_file_is_neither_moved_nor_purged(site, cleanup):
    config = "verify.budget = '0B'\n" + CONFIG.replace("'path'", "'path', checksum = 'md5'")
    site.docs(["a.pdf"], ["a.pdf", "renamed.pdf", "late.pdf", "old.pdf"], config)
    site.sql("ALTER TABLE docs ADD md5 text; INSERT INTO docs VALUES (2, 'b.pdf', md5('up/renamed.pdf'))")
    plan_id = cleanup.apply(cleanup.plan_every_stray())
    assert cleanup.states(plan_id) == {"late.pdf": "done", "old.pdf": "done"}
    site.sql("INSERT INTO docs VALUES (3, 'c.pdf', %s)", [hashlib.sha256(b"up/late.pdf").hexdigest()])
    cleanup.purge()
    assert cleanup.in_quarantine() == ["late.pdf"]


@pytest.mark.usefixtures("two_strays")
class TestPlaces:
    def replace_the_root_by_a_copy(self, site):
        (site.folder / "up").rename(site.folder / "original")
        shutil.copytree(site.folder / "original", site.folder / "up")

    def test_a_plan_is_not_applied_to_a_copy_of_its_root(self, site, cleanup):
        plan_id = cleanup.plan_every_stray()
        self.replace_the_root_by_a_copy(site)
        assert "not the folder" in cleanup.do(plans.find_plan, cleanup.apply(plan_id)).outcome
        assert cleanup.in_quarantine() == []

    @pytest.mark.parametrize("new_name", ["up", "new-disk"])
    @pytest.mark.parametrize("step", ["undo", "purge"])
    def test_it_is_undone_and_purged_wherever_its_folder_is(self, site, cleanup, step, new_name):
        plan_id = cleanup.apply(cleanup.plan_every_stray())
        (site.folder / "up").rename(site.folder / "original")
        shutil.copytree(site.folder / "original", site.folder / new_name)
        site.configure(CONFIG.replace("'up'", f"'{new_name}'"))
        if step == "undo":
            cleanup.undo(plan_id)
        else:
            cleanup.purge()
        left = sorted(str(path.relative_to(site.folder / new_name)) for path in (site.folder / new_name).rglob("*.pdf"))
        assert left == (["a.pdf", "x/late.pdf", "x/old.pdf"] if step == "undo" else ["a.pdf"])

    def test_a_copy_without_the_folder_is_refused_without_naming_it(self, site, cleanup):
        plan_id = cleanup.apply(cleanup.plan_every_stray())
        self.replace_the_root_by_a_copy(site)
        shutil.rmtree(site.folder / "up/.stocktake-quarantine")
        with pytest.raises(Unreadable, match="not the folder") as refusal:
            cleanup.undo(plan_id)
        assert cleanup.do(plans.find_plan, plan_id).token not in str(refusal.value)

    def test_a_killed_purge_promises_no_undo(self, site, cleanup, monkeypatch):
        def die():
            raise Killed

        plan_id = cleanup.apply(cleanup.plan_every_stray())
        after(monkeypatch, QuarantineFolder, "delete", die)
        with pytest.raises(Killed):
            cleanup.purge()
        assert "may be deleted for good" in cleanup.do(read_standing, plan_id).reversibility
        cleanup.undo(plan_id)
        assert cleanup.states(plan_id) == {"x/late.pdf": "done", "x/old.pdf": "restored"}
        assert cleanup.do(plans.find_plan, plan_id).caveat == "in part"

    @pytest.mark.parametrize(
        "config",
        ["registry.papers = { table = 'docs', files = { root = './up/', column = 'path' } }", "[registry.notes]"],
    )
    def test_a_purge_outlives_its_registry(self, site, cleanup, config):
        cleanup.apply(cleanup.plan_every_stray())
        site.configure(config)
        site.sql("INSERT INTO docs (path) VALUES ('x/late.pdf')")
        assert "Deleted 1 file, which freed 12 bytes" in cleanup.purge()
        assert cleanup.in_quarantine() == ["late.pdf"]

    def test_a_purge_outlives_its_store_but_serves_only_its_own_database(self, site, new_site, cleanup):
        cleanup.apply(cleanup.plan_every_stray())
        staging = new_site()
        staging.docs(["a.pdf"], [], f"registry.docs.files = {{ root = '{site.folder}/up', column = 'path' }}")
        staging.scan()
        assert Cleanup(staging).purge() == ""
        site.sql("DROP SCHEMA stocktake CASCADE; INSERT INTO notes VALUES ('late.pdf')")
        site.scan()
        assert "(no plan): Deleted 1 file" in cleanup.purge()
        assert cleanup.in_quarantine() == ["late.pdf"]

    def test_nor_a_database_of_the_same_name_on_another_server(self, site, cleanup):
        cleanup.apply(cleanup.plan_every_stray())
        [manifest] = site.folder.rglob("manifest.json")
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"system_identifier": "1"}))
        site.sql("DROP SCHEMA stocktake CASCADE")
        site.scan()
        assert cleanup.purge() == ""

    def test_a_purge_keeps_what_is_ignored_by_now(self, site, cleanup):
        cleanup.apply(cleanup.plan_every_stray())
        site.configure(CONFIG.replace("'path'", "'path', ignore = ['late.*']"))
        cleanup.purge()
        assert cleanup.in_quarantine() == ["late.pdf"]


def test_a_link_in_another_root_keeps_its_target(site, cleanup):
    other = "registry.pages.files = { root = 'pub', column = 'path' }"
    site.sql("CREATE TABLE pages AS SELECT 1 id, 'p.pdf' path; ALTER TABLE pages ADD PRIMARY KEY (id)")
    site.write("pub/p.pdf")
    site.docs(["a.pdf"], ["a.pdf", "v3.pdf", "v4.pdf", "old.pdf"], f"{other}\n{CONFIG}")
    os.symlink("../up/v3.pdf", site.folder / "pub/latest.pdf")
    plan_id = cleanup.plan_every_stray()
    os.symlink("../up/v4.pdf", site.folder / "pub/next.pdf")
    assert cleanup.states(cleanup.apply(plan_id)) == {"old.pdf": "done", "v4.pdf": "skipped"}


@pytest.mark.parametrize(("rows", "young", "age"), [([], "a_small.pdf", 60), (["f.pdf"], "f.pdf", -(10**7))])
def test_a_new_thumbnail_or_a_wrong_clock_does_not_hide_an_old_dump(site, cleanup, rows, young, age):
    site.docs(["a.pdf", *rows], ["a.pdf"], CONFIG.replace("'path'", "'path', derived = '^(?P<stem>.+)_small'"))
    site.write(f"up/{young}", age=age)
    site.write("up/uploaded-since.pdf", age=3600)
    with pytest.raises(Refused, match="old dump"):
        cleanup.approve(cleanup.plan_every_stray())


def test_the_thumbnail_of_a_links_target_is_not_stray(site, cleanup):
    config = CONFIG.replace("'path'", "'path', derived = '(?P<stem>.+)-small'")
    site.docs(["a.pdf"], ["a.pdf", "v3.pdf", "v3-small.pdf", "old.pdf"], config)
    site.sql("CREATE TABLE notes AS SELECT 'see latest.pdf' body")
    os.symlink("v3.pdf", site.folder / "up/latest.pdf")
    assert found(site.check()) == {"stray_file:docs": ["old.pdf"]}
