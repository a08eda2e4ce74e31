"""Files that the application reaches only through another file."""

import pytest

from stocktake.cleanup import plans, safeguards
from tests.cleanup.test_safeguards import CONFIG, in_quarantine, plan, purge_all

SEGMENTS = '<SegmentTemplate media="chunk-$RepresentationID$-$Number%05d$.m4s"/>'


@pytest.mark.parametrize(
    ("staying", "text", "stray", "is_large"),
    [
        ("map.svg", '<image href="wood.png"/>', "wood.png", True),
        ("kit/tour.kml", "<href>img/wood.png</href>", "kit/img/wood.png", True),
        ("kit/feed.xml", "<url>../wood.png</url>", "wood.png", True),
        ("kit/manifest.json", '{"key": "img\\/wood.png"}', "img/wood.png", True),
        ("kit/previews.vtt", "00:00.000 --> 00:05.000\nsprite.jpg#xywh=0,0,9,9", "kit/sprite.jpg", True),
        ("kit/manifest.json", '{"src": "other.png"}', "kit/wood.png", False),
        ("trip.md", "![[img/wood.png]]", "img/wood.png", True),
        ("v/talk.mpd", SEGMENTS, "v/chunk-0-00001.m4s", True),
        ("talk.mpd", SEGMENTS, "chunk-0-00001.m4s", True),
        ("talk.mpd", SEGMENTS, "old.m4s", False),
        ("scan.dzi", '<Image Format="jpg"/>', "scan_files/0/0_0.jpg", True),
        ("talk.mp4", "", "talk_thumb.jpg", True),
        ("talk.mp4", "", "talk-small.jpg", True),
        ("talk.mp4", "", "talk-smallprint.pdf", False),
        ("photo.jpg", "", "photo_2.jpg", False),
        ("photo.jpg", "", "photo-copy.jpg", False),
    ],
)
def test_taking_what_a_rows_file_uses_needs_consent(site, cleanup, staying, text, stray, is_large):
    site.docs([staying], [stray], CONFIG)
    site.write(f"up/{staying}", text)
    assert bool(cleanup.do(plans.find_plan, plan(cleanup)).large_reasons) == is_large


def test_an_ignored_sidecar_that_names_its_file_does_not_keep_it(site, cleanup):
    site.docs(["x/a.pdf"], ["x/a.pdf", "x/old.pdf"], CONFIG.replace("'path'", "'path', ignore = '*.json'"))
    site.write("up/x/old.pdf.json", '{"title": "old.pdf"}')
    cleanup.apply(plan(cleanup))
    assert "Deleted 1 file" in purge_all(site)


def test_a_purge_reads_a_new_page_at_the_path_of_a_quarantined_one(site, cleanup):
    site.docs(["a.html"], ["a.html", "b.html", "notes.pdf", "old.pdf"], CONFIG)
    cleanup.apply(plan(cleanup))
    site.write("up/a.html", "<a href=b.html>")
    site.write("up/b.html", "<a href=notes.pdf>")
    purge_all(site)
    assert in_quarantine(site) == ["notes.pdf"]


@pytest.mark.parametrize("how", ["page", "link"])
def test_a_purge_follows_uses_through_another_plans_folder(site, cleanup, how):
    site.docs(["a.html"], ["a.html"], CONFIG)
    site.write("up/b.html", "<a href=notes.pdf>")
    cleanup.apply(plan(cleanup))
    site.files("up/notes.pdf", "up/old.pdf")
    cleanup.apply(plan(cleanup))
    if how == "page":
        site.write("up/a.html", "<a href=b.html>")
    else:
        (site.folder / "up/latest").symlink_to("b.html")
    purge_all(site)
    assert in_quarantine(site) == ["notes.pdf"]


def test_a_purge_keeps_the_files_of_a_root_that_was_widened(site, cleanup):
    site.docs(["a.pdf"], ["a.pdf", "talk.mp4", "talk.pdf"], CONFIG)
    plan_id = cleanup.apply(plan(cleanup))
    site.configure("registry.docs.files = { root = '.', template = 'up/{path}' }")
    site.sql("INSERT INTO docs (path) VALUES ('talk.mp4')")
    assert "Deleted 0 files" in purge_all(site)
    cleanup.undo(plan_id)
    assert (site.folder / "up/talk.pdf").exists()


def test_a_purge_keeps_the_files_of_a_root_that_was_narrowed(site, cleanup):
    site.docs(["x/a.pdf"], ["x/a.pdf", "x/1.pdf", "old.pdf"], CONFIG)
    cleanup.apply(plan(cleanup))
    site.configure("registry.papers = { table = 'docs', files = { root = 'up/x', template = '{id}.pdf' } }")
    purge_all(site)
    assert in_quarantine(site) == ["1.pdf"]


def test_data_files_do_not_use_up_the_budget_for_pages(site, cleanup):
    staying = ["a.html", *(f"{number}.json" for number in range(30))]
    site.docs(staying, [*staying, "notes.pdf"], f"mentions.budget = '100KB'\n{CONFIG}")
    site.write("up/b.html", "<a href=notes.pdf>")
    cleanup.apply(plan(cleanup))
    site.write("up/a.html", "<a href=b.html>")
    purge_all(site)
    assert "notes.pdf" in in_quarantine(site)


def test_a_link_that_is_made_while_the_database_is_searched_keeps_its_target(site, cleanup, monkeypatch):
    def link_and_search(*arguments, search=safeguards.mentioned):
        (site.folder / "up/latest").symlink_to("notes.pdf")
        return search(*arguments)

    site.docs(["a.pdf"], ["a.pdf", "notes.pdf"], CONFIG)
    proposed = plan(cleanup)
    monkeypatch.setattr(safeguards, "mentioned", link_and_search)
    cleanup.apply(proposed)
    assert (site.folder / "up/notes.pdf").exists()


def test_consent_to_what_a_data_file_names_does_not_cover_its_folder(site, cleanup):
    site.docs(["x/a.html", "x/log.json"], ["x/a.html", "x/old.pdf", "x/notes.pdf"], CONFIG)
    site.write("up/x/log.json", '{"deleted": "old.pdf"}')
    cleanup.apply(plan(cleanup), allow_large=True)
    site.write("up/x/a.html", "<a href=notes.pdf>")
    purge_all(site)
    assert "notes.pdf" in in_quarantine(site)
