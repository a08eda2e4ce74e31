"""Each reason to stay, at each step: first for the one function that decides, and then on a real site."""

import re

import pytest

from stocktake.files.keep import Facts, Reason, Stay, reasons_to_stay
from tests.support.site import found

PATHS = ["a.jpg", "b.jpg"]


def stems_of(path):
    return re.findall(r"(.+)-small", path)


@pytest.mark.parametrize("reason", Reason)
def test_a_reason_keeps_its_file_with_what_that_needs(reason):
    paths = ["link.jpg", "target.jpg", "target-small.jpg", "old-link.jpg", "old.jpg", "old-small.jpg"]
    links = [("link.jpg", "target.jpg"), ("old-link.jpg", "old.jpg")]
    facts = Facts({reason: lambda _: {"link.jpg": "detail"}}, lambda: links, stems_of)
    assert reasons_to_stay(paths, facts) == {
        "link.jpg": Stay(reason, "detail"),
        "target.jpg": Stay(Reason.LINK_TARGET, "the link link.jpg"),
        "target-small.jpg": Stay(Reason.DERIVED),
    }


def test_a_costly_question_is_asked_only_about_what_is_left():
    asked = []
    finders = {Reason.MENTIONED: lambda paths: asked.extend(paths) or (), Reason.IGNORED: lambda _: ["a.jpg"]}
    assert reasons_to_stay(PATHS, Facts(finders)) == {"a.jpg": Stay(Reason.IGNORED)}
    assert asked == ["b.jpg"]


def test_a_thumbnail_keeps_its_own_thumbnail_but_not_its_sibling():
    def stems(path):
        return re.findall(r"(.+)(?:-small\.jpg|\.webp|\.avif)", path)

    facts = Facts({}, stems_of=stems, other_files=lambda: ["a.webp", "b-small.jpg"])
    assert list(reasons_to_stay(["a.avif", "b-small.webp"], facts)) == ["b-small.webp"]


def test_links_that_lead_only_to_each_other_keep_nothing():
    assert reasons_to_stay(PATHS, Facts({}, lambda: [("a.jpg", "b.jpg"), ("b.jpg", "a.jpg")])) == {}


def test_a_reason_does_not_give_away_a_quarantine_folders_name():
    [stay] = reasons_to_stay(PATHS, Facts({}, lambda: [("/up/.stocktake-quarantine/1-secret/x", "a.jpg")])).values()
    assert "secret" not in str(stay)


CONFIG = """scan.grace = '0s'
registry.docs.files = { root = 'up', column = 'path', checksum = 'md5', derived = '(?P<stem>.+)-small' }
registry.scans.files = { root = 'other', column = 'path', checksum = 'md5' }
registry.bills.files = { root = 'bills', template = 'd/{name}-small.pdf' }"""
FILE = "d/late-small.pdf"


def become_an_original(site):
    site.files("up/d/late.pdf")
    site.sql("INSERT INTO notes VALUES ('See d/late.pdf')")


def hold_a_damaged_files_content(site):
    site.files("other/damaged.pdf")
    site.sql("INSERT INTO scans VALUES (2, 'damaged.pdf', md5(%s))", [f"up/{FILE}"])


CHANGES = {
    "ignored": lambda site: site.configure(CONFIG.replace("derived", "ignore = 'late*', derived")),
    "referred to": lambda site: site.sql("INSERT INTO docs (path) VALUES (%s)", [FILE]),
    "mentioned": lambda site: site.sql("INSERT INTO notes VALUES (%s)", [f"[form](/up/{FILE})"]),
    "a link's target": lambda site: (site.folder / "up/.gitkeep").symlink_to(FILE),
    "derived": become_an_original,
    "a copy of an absent file": lambda site: site.sql("INSERT INTO docs VALUES (9, 'x', md5(%s))", [f"up/{FILE}"]),
}
# A scan looks at each root alone, so it lists these, and the plan leaves them out.
CHANGES_IN_ANOTHER_ROOT = {
    "a copy of an absent file there": lambda site: site.sql(
        "INSERT INTO scans VALUES (2, 'x', md5(%s))", [f"up/{FILE}"]
    ),
    "a copy of a damaged file there": hold_a_damaged_files_content,
    "in the wrong root": lambda site: site.sql("INSERT INTO bills VALUES ('late')"),
}
CASES = [("scan", why) for why in CHANGES]
CASES += [(step, why) for step in ("propose", "apply", "purge") for why in CHANGES | CHANGES_IN_ANOTHER_ROOT]


@pytest.mark.parametrize(("step", "why"), CASES)
def test_a_file_stays_whenever_its_reason_arises(site, cleanup, step, why):
    def change_before(this_step):
        if step == this_step:
            (CHANGES | CHANGES_IN_ANOTHER_ROOT)[why](site)

    site.docs(["a.pdf"], ["a.pdf", FILE, "old.pdf"], CONFIG)
    site.files("other/s.pdf", "bills/d/first-small.pdf")
    site.sql("""ALTER TABLE docs ADD md5 text; CREATE TABLE notes (body text);
        CREATE TABLE scans (id int PRIMARY KEY, path text, md5 text); INSERT INTO scans VALUES (1, 's.pdf');
        CREATE TABLE bills (name text PRIMARY KEY); INSERT INTO bills VALUES ('first')""")
    change_before("scan")
    strays = found(site.scan())["stray_file:docs"]
    if step == "scan":
        assert strays == ["old.pdf"]
        return
    change_before("propose")
    plan_id = cleanup.propose("stray_file:docs", "quarantine", "**")
    if step == "propose":
        assert (list(cleanup.states(plan_id)), list(cleanup.left_out(plan_id))) == (["old.pdf"], [FILE])
        return
    change_before("apply")
    cleanup.apply(plan_id)
    if step == "apply":
        assert cleanup.in_quarantine() == ["old.pdf"]
        return
    change_before("purge")
    cleanup.purge()
    assert cleanup.in_quarantine() == ["late-small.pdf"]
