"""A plan takes what a row gave up, or what a person names."""

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.propose import propose
from stocktake.core.errors import Outdated, Refused
from stocktake.files import digests
from tests.support.site import DOCS_CONFIG

CONFIG = f"scan.grace = '0s'\n{DOCS_CONFIG}"
KEY = "stray_file:docs"
DOUBTS = {
    "an archive holds the row": "CREATE TABLE old_docs (LIKE docs); INSERT INTO old_docs VALUES (2, 'x')",
    "the row may have been renumbered": "INSERT INTO docs VALUES (9, 'd/renumbered.pdf')",
}


@pytest.fixture(autouse=True)
def one_abandoned_file(site, cleanup):
    site.docs(["d/a.pdf", "d/b.pdf"], ["d/a.pdf", "d/b.pdf", "d/default.pdf", "invoices/1.pdf"], CONFIG)
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 2")
    site.scan()


def test_only_what_is_abandoned_is_taken_unasked(site, cleanup):
    plan_id = cleanup.apply(cleanup.propose(KEY, "quarantine"))
    assert cleanup.states(plan_id) == {"d/b.pdf": "done"}
    assert "unexplained" in cleanup.left_out(plan_id)["d/default.pdf"]
    assert "Deleted 1 file" in cleanup.purge()
    said = site.run(f"plans propose {KEY} --action quarantine --by dev", 2).stderr
    assert "--match 'invoices/*.pdf'" in said
    assert "**" not in said


@pytest.mark.parametrize(
    ("globs", "taken"),
    [
        (["invoices/"], ["invoices/1.pdf"]),
        (["b.pdf", "invoices/*.pdf"], ["d/b.pdf", "invoices/1.pdf"]),
        (["d/*", "!default.*"], ["d/b.pdf"]),
    ],
)
def test_globs_take_files_of_either_kind_in_its_place(cleanup, globs, taken):
    assert list(cleanup.states(cleanup.propose(KEY, "quarantine", *globs))) == taken


@pytest.mark.parametrize(
    ("globs", "message"),
    [
        (["d/*", "invoice/*"], "'invoice/\\*' fits no unit"),
        ([""], "fits no unit"),
        (["d/\\"], "no glob"),
        (["!d/"], "!"),
    ],
)
def test_a_glob_that_fits_nothing_is_an_error(cleanup, globs, message):
    with pytest.raises(Refused, match=message):
        cleanup.propose(KEY, "quarantine", *globs)


@pytest.mark.parametrize("doubt", DOUBTS)
@pytest.mark.parametrize("step", ["apply", "purge"])
def test_the_evidence_is_weighed_again(site, cleanup, step, doubt):
    plan_id = cleanup.propose(KEY, "quarantine")
    if step == "purge":
        cleanup.apply(plan_id)
    site.sql(DOUBTS[doubt])
    if step == "apply":
        assert cleanup.states(cleanup.apply(plan_id)) == {"d/b.pdf": "skipped"}
    cleanup.purge()
    assert list(site.folder.rglob("b.pdf"))


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_purge_weighs_the_plans_own_evidence_when_the_table_has_been_replaced(site, cleanup, doubt):
    cleanup.apply(cleanup.propose(KEY, "quarantine"))
    site.sql("CREATE TABLE new AS TABLE docs; DROP TABLE docs; ALTER TABLE new RENAME TO docs")
    site.sql(f"ALTER TABLE docs ADD PRIMARY KEY (id); {DOUBTS[doubt]}")
    site.scan()
    assert "Kept 1 file" in cleanup.purge()


def test_a_file_stays_that_a_row_of_the_root_above_has_lost(site, cleanup):
    site.configure(CONFIG + "\nregistry.logos.files = { root = 'up/in', column = 'path' }")
    site.files("up/in/x", "up/in/lost.pdf", "up/in/old.pdf")
    site.sql("CREATE TABLE logos AS SELECT 'x' path; INSERT INTO docs VALUES (9, 'lost.pdf')")
    assert list(cleanup.states(cleanup.plan_every_stray("logos"))) == ["old.pdf"]


def test_a_purge_needs_no_memory_of_a_root_that_has_moved(site, cleanup):
    site.sql("INSERT INTO docs VALUES (3, 'd/lost.pdf')")
    site.files("up/d/lost.pdf")
    site.scan()
    (site.folder / "up/d/lost.pdf").unlink()
    cleanup.apply(cleanup.propose(KEY, "quarantine"))
    (site.folder / "up").rename(site.folder / "new-disk")
    site.configure(CONFIG.replace("'up'", "'new-disk'"))
    cleanup.scan()
    assert "Deleted 1 file" in cleanup.purge()


def test_the_same_request_twice_makes_one_plan(cleanup):
    assert cleanup.propose(KEY, "quarantine") == cleanup.propose(KEY, "quarantine")


def test_another_persons_plan_is_not_replaced_unseen(site, cleanup):
    first = cleanup.propose(KEY, "quarantine")
    with site.store() as store:
        with pytest.raises(Outdated, match=f"dev proposed plan {first}"):
            propose(store, KEY, "quarantine", "ops", match=["invoices/"], replaces=0)
        assert cleanup.status(first) == "pending"
        second = propose(store, KEY, "quarantine", "ops", match=["invoices/"], replaces=first)
    assert (cleanup.status(first), "This plan replaces it" in second.preview[-1]) == ("superseded", True)


def test_a_withdrawal_is_logged_as_one(cleanup):
    plan_id = cleanup.approve(cleanup.propose(KEY, "quarantine"))
    cleanup.do(plans.reject, plan_id, "dev")
    assert [entry.act for entry in cleanup.do(plans.audit_trail, plan_id)] == ["proposed", "approved", "withdrew"]


def test_a_file_is_read_once_before_it_is_moved_and_once_more_before_it_is_purged(site, cleanup, monkeypatch):
    site.sql("ALTER TABLE docs ADD md5 text DEFAULT md5('up/d/a.pdf')")
    site.configure(CONFIG.replace(" }", ", checksum = 'md5' }"))
    site.scan()
    read, checksums_of = [], digests.checksums_of
    monkeypatch.setattr(digests, "checksums_of", lambda *given: read.append(given[1]) or checksums_of(*given))
    cleanup.apply(cleanup.propose(KEY, "quarantine"))
    assert read == ["d/b.pdf"]
    cleanup.purge()
    assert len(read) == 2
