"""What a purge keeps although no row names it: last good copies, and what a kept file needs."""

import pytest

from stocktake.files import digests
from stocktake.integrations.file_store import FileUnreadable
from tests.support.site import DOCS_CONFIG

CONFIG = f"scan.grace = '0s'\n{DOCS_CONFIG}"
WITH_CHECKSUMS = CONFIG.replace("'path'", "'path', checksum = 'md5'")


@pytest.fixture
def spare(site, cleanup):
    """A duplicate of a sound file, in quarantine beside a file that is like no other."""
    site.docs(["a.pdf", "b.pdf"], ["a.pdf", "b.pdf", "old.pdf", "spare.pdf"], WITH_CHECKSUMS)
    site.sql("ALTER TABLE docs ADD md5 text; UPDATE docs SET md5 = md5('up/' || path)")
    (site.folder / "up/spare.pdf").write_text("up/a.pdf")
    (site.folder / "up/b.pdf").touch()  # or the spare would look newer than the database
    cleanup.apply(cleanup.plan_every_stray())
    assert cleanup.in_quarantine() == ["old.pdf", "spare.pdf"]


@pytest.mark.usefixtures("spare")
class TestADuplicate:
    def test_goes_while_the_original_is_sound(self, site, cleanup):
        cleanup.purge()
        assert cleanup.in_quarantine() == []

    def test_stays_if_the_original_was_damaged_since_the_last_scan(self, site, cleanup):
        (site.folder / "up/a.pdf").write_text("UP/a.pdf")
        assert "row 1 of docs" in cleanup.purge()
        assert cleanup.in_quarantine() == ["spare.pdf"]

    @pytest.mark.parametrize("rule", ["column = 'path'", "template = '*/{path}'"])
    @pytest.mark.parametrize("state", ["sound", "absent", "unmounted"])
    def test_of_a_file_in_another_root_goes_only_if_that_is_seen_sound(self, site, cleanup, rule, state):
        site.sql("CREATE TABLE scans AS SELECT 1 id, 'c.pdf' path, md5('up/old.pdf')")
        site.configure(f"{WITH_CHECKSUMS}\nregistry.scans.files = {{ root = 'other', checksum = 'md5', {rule} }}")
        site.files("other/x/unrelated.pdf")
        if state == "sound":
            (site.folder / "other" / ("c.pdf" if "column" in rule else "x/c.pdf")).write_text("up/old.pdf")
        elif state == "unmounted":
            site.configure((site.folder / "stocktake.toml").read_text().replace("'other',", "'other', marker = '.in',"))
        cleanup.purge()
        assert cleanup.in_quarantine() == ([] if state == "sound" else ["old.pdf"])

    def test_that_cannot_be_read_stays(self, site, cleanup, monkeypatch):
        def denied(_, path, *__):
            raise FileUnreadable(path, "Permission denied")

        site.sql("CREATE TABLE scans AS SELECT 1 id, 'c.pdf' path, md5('up/old.pdf')")
        rule = "root = 'other', checksum = 'md5', column = 'path'"
        site.configure(f"{WITH_CHECKSUMS}\nregistry.scans.files = {{ {rule} }}")
        site.files("other/unrelated.pdf")
        monkeypatch.setattr(digests, "checksums_of", denied)
        assert "it cannot be read" in cleanup.purge()
        assert cleanup.in_quarantine() == ["old.pdf", "spare.pdf"]


def test_a_replaced_file_that_is_another_rows_only_copy(site, cleanup):
    site.docs(["a.pdf", "b.pdf"], ["a.pdf", "b.pdf"], WITH_CHECKSUMS)
    site.sql("ALTER TABLE docs ADD md5 text; UPDATE docs SET md5 = md5('up/' || path)")
    (site.folder / "backup").mkdir()
    (site.folder / "up/a.pdf").rename(site.folder / "backup/a.pdf")
    (site.folder / "up/b.pdf").rename(site.folder / "up/a.pdf")
    site.configure(WITH_CHECKSUMS.replace("'md5'", "'md5', backup = 'backup'"))
    cleanup.scan()
    cleanup.apply(cleanup.propose("corrupt_file:docs", "restore"))
    assert (site.folder / "up/a.pdf").read_text() == "up/a.pdf"
    assert cleanup.purge() == ""
    assert "row 2 of docs" in cleanup.purge(replaced=True)
    assert cleanup.in_quarantine() == ["a.pdf"]


def test_the_targets_of_a_link_that_is_needed_again(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "x/target.pdf", "old.pdf"], CONFIG)
    (site.folder / "up/x/between.pdf").symlink_to(site.folder / "up/x/target.pdf")
    (site.folder / "up/latest.pdf").symlink_to("x/between.pdf")
    plan_id = cleanup.apply(cleanup.plan_every_stray())
    assert len(cleanup.in_quarantine()) == 4
    site.sql("INSERT INTO docs (path) VALUES ('latest.pdf')")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["between.pdf", "latest.pdf", "target.pdf"]
    cleanup.undo(plan_id)
    assert (site.folder / "up/latest.pdf").read_text() == "up/x/target.pdf"


def test_a_folder_of_only_links_describes_itself_until_it_is_purged(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf"], CONFIG)
    (site.folder / "up/old.pdf").symlink_to("a.pdf")
    cleanup.apply(cleanup.plan_every_stray())
    assert len(list(site.folder.rglob("manifest.json"))) == 1
    cleanup.purge()
    assert cleanup.in_quarantine() == list(site.folder.rglob("manifest.json")) == []


def test_the_thumbnail_of_a_file_that_has_gained_a_mention(site, cleanup):
    config = CONFIG.replace("'path'", "'path', derived = '(?P<stem>.+)-small'")
    site.docs(["a.pdf"], ["a.pdf", "late.pdf", "late-small.pdf", "old.pdf", "old-small.pdf"], config)
    cleanup.apply(cleanup.plan_every_stray())
    site.sql("CREATE TABLE notes AS SELECT 'see late.pdf' AS body")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["late-small.pdf", "late.pdf"]


def test_the_target_of_a_link_in_another_roots_quarantine(site, cleanup):
    config = f"{CONFIG}\nregistry.pages.files = {{ root = 'pub', column = 'path' }}"
    site.docs(["a.pdf"], ["a.pdf", "blob.pdf", "old.pdf"], config)
    site.sql("CREATE TABLE pages AS SELECT 'p.pdf' path")
    site.files("pub/p.pdf")
    (site.folder / "pub/report.pdf").symlink_to("../up/blob.pdf")
    cleanup.scan()
    cleanup.apply(cleanup.propose("stray_file:pages", "quarantine", "**"))
    cleanup.apply(cleanup.plan_every_stray())
    assert cleanup.in_quarantine() == ["blob.pdf", "old.pdf"]
    site.sql("INSERT INTO pages VALUES ('report.pdf')")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["blob.pdf"]


@pytest.mark.parametrize("why", ["a last copy", "the target of a link", "ignored", "back in its place"])
def test_the_thumbnail_of_a_file_that_stays(site, cleanup, why):
    config = WITH_CHECKSUMS.replace("'path'", "'path', derived = '(?P<stem>.+)-small'")
    site.docs(["a.pdf"], ["a.pdf", "late.pdf", "late-small.pdf", "old.pdf", "old-small.pdf"], config)
    site.sql("ALTER TABLE docs ADD md5 text")
    cleanup.apply(cleanup.plan_every_stray())
    if why == "a last copy":
        site.sql("UPDATE docs SET md5 = md5('up/late.pdf')")
    elif why == "the target of a link":
        (site.folder / "up/latest.pdf").symlink_to("late.pdf")
    elif why == "ignored":
        site.configure(config.replace("'path'", "'path', ignore = 'late.pdf'"))
    else:
        next(site.folder.rglob("late.pdf")).rename(site.folder / "up/late.pdf")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["late-small.pdf"] + ["late.pdf"] * (why != "back in its place")


def test_the_target_of_a_link_that_has_the_path_of_a_quarantined_file(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "latest.pdf", "v2.pdf"], CONFIG)
    cleanup.apply(cleanup.plan_every_stray())
    (site.folder / "up/latest.pdf").symlink_to("v2.pdf")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["v2.pdf"]
