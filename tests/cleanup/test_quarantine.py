import errno
import os
import shutil
from contextlib import contextmanager

import psycopg
import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.execute import Journal
from stocktake.cleanup.standing import read_standing
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.folder.write import FolderWriter
from stocktake.store.events import jobs

CONFIG = "registry.docs.files = { root = 'up', column = 'path', grace = '0s' }"
UNDECODABLE = os.fsdecode(b"caf\xe9")


def in_root(site):
    paths = (str(path.relative_to(site.folder / "up")) for path in (site.folder / "up").rglob("*") if path.is_file())
    return {path for path in paths if not path.startswith(".stocktake-quarantine")}


def quarantined(site):
    files = (path for path in site.folder.glob("up/.stocktake-quarantine/**/*") if path.is_file())
    return sorted(path.read_bytes() for path in files if path.name != "manifest.json")


@pytest.fixture
def plan(site, cleanup):
    site.docs(["a"], ["a", "d/x", "y"], CONFIG)
    cleanup.scan()
    assert cleanup.pending() == []
    return cleanup.propose("stray_file:docs", "quarantine", "**")


def test_files_move_only_after_approval_and_come_back_on_undo(site, cleanup, plan):
    shown = site.run(f"plans show {plan}").stdout
    assert ("Its files hold 10 bytes." in shown, "It can be undone." in shown, "d/x" in shown) == (True, True, True)
    cleanup.drain()
    assert in_root(site) == {"a", "d/x", "y"}
    cleanup.apply(plan)
    assert (in_root(site), quarantined(site), cleanup.issues()) == (
        {"a"},
        [b"up/d/x", b"up/y"],
        {"stray_file:docs": "resolved"},
    )
    (site.folder / "up/d").rmdir()
    cleanup.undo(plan)
    assert (in_root(site), os.listdir(site.folder / "up/.stocktake-quarantine")) == ({"a", "d/x", "y"}, [])
    acts = [
        ("dev", "proposed"),
        ("ops", "approved"),
        ("stocktake", "applied"),
        ("ops", "asked for undo"),
        ("ops", "undone"),
    ]
    assert site.sql("SELECT actor, act FROM stocktake.audit_log ORDER BY id") == acts


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.sql("INSERT INTO docs (path) VALUES ('./y')"),
        lambda site: site.sql("INSERT INTO docs (path) VALUES ('Y')"),
        lambda site: site.write("up/y", "other content"),
        lambda site: site.configure(CONFIG.replace("grace = '0s'", "grace = '0s', ignore = ['y']")),
        lambda site: [(site.folder / "up/link").symlink_to("y"), site.sql("INSERT INTO docs (path) VALUES ('link')")],
    ],
)
def test_a_file_that_is_no_longer_what_was_approved_stays(site, cleanup, plan, change):
    change(site)
    cleanup.apply(plan)
    assert (cleanup.states(plan), "y" in in_root(site)) == ({"d/x": "done", "y": "skipped"}, True)


def test_a_file_that_just_arrived_with_an_old_date_stays(site, cleanup, plan):
    site.configure(CONFIG.replace("0s", "1h"))
    cleanup.apply(plan)
    assert set(cleanup.states(plan).values()) == {"skipped"}


def test_a_row_that_comes_during_the_move_gets_its_file_back(site, cleanup, plan, monkeypatch):
    move = FolderWriter.move

    def move_as_a_row_arrives(writer, source, destination, *folders):
        if source == "y":
            site.sql("INSERT INTO docs (path) VALUES ('y')")
        move(writer, source, destination, *folders)

    monkeypatch.setattr(FolderWriter, "move", move_as_a_row_arrives)
    cleanup.apply(plan)
    assert (in_root(site), cleanup.states(plan)["y"]) == ({"a", "y"}, "skipped")


def test_a_folder_that_became_a_link_is_not_followed(site, cleanup, plan):
    (site.folder / "up/d").rename(site.folder / "elsewhere")
    (site.folder / "up/d").symlink_to("../elsewhere")
    cleanup.apply(plan)
    assert (site.folder / "elsewhere/x").exists()


def test_undo_overwrites_nothing_newer_and_can_be_finished_later(site, cleanup, plan):
    cleanup.apply(plan)
    site.write("up/y", "newer")
    cleanup.undo(plan)
    assert ((site.folder / "up/y").read_text(), quarantined(site)) == ("newer", [b"up/y"])
    (site.folder / "up/y").unlink()
    cleanup.undo(plan)
    assert (site.folder / "up/y").read_text() == "up/y"


def test_a_plan_waits_while_its_source_is_unverifiable(site, cleanup, plan):
    (site.folder / "up").rename(site.folder / "away")
    cleanup.apply(plan)
    assert (cleanup.status(plan), (site.folder / "up").exists()) == ("approved", False)
    with pytest.raises(Refused, match="unverifiable"):
        cleanup.propose("stray_file:docs", "quarantine", "**")
    (site.folder / "away").rename(site.folder / "up")
    cleanup.scan()
    assert (cleanup.status(plan), in_root(site)) == ("applied", {"a"})


def test_a_plan_is_not_applied_to_another_root(site, cleanup, plan):
    site.files("other/a", "other/y")
    site.configure(CONFIG.replace("'up'", "'other'"))
    cleanup.apply(plan)
    assert (cleanup.status(plan), (site.folder / "other/y").exists()) == ("failed", True)


@pytest.mark.parametrize(("where", "name"), [(os, "rename"), (Journal, "mark")])
def test_an_interrupted_plan_is_finished_and_can_be_undone(site, cleanup, plan, monkeypatch, where, name):
    def break_down(*_):
        raise OSError(errno.ENOSPC, "No space left on device") if where is os else Unreadable("gone")

    with monkeypatch.context() as patch:
        patch.setattr(where, name, break_down)
        with pytest.raises(Unreadable):
            cleanup.apply(plan)
    cleanup.resume(plan)
    cleanup.drain()
    assert (in_root(site), set(cleanup.states(plan).values())) == ({"a"}, {"done"})
    cleanup.undo(plan)
    assert in_root(site) == {"a", "d/x", "y"}


def test_a_name_that_is_not_utf8_goes_and_comes_back(site, cleanup):
    site.docs(["a"], ["a"], CONFIG)
    try:
        site.files(f"up/{UNDECODABLE}")
    except OSError:
        pytest.skip("this disk takes only UTF-8 names")
    cleanup.scan()
    plan = cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "**"))
    assert in_root(site) == {"a"}
    cleanup.undo(plan)
    assert in_root(site) == {"a", UNDECODABLE}


def test_a_large_plan_needs_consent(site, cleanup):
    site.docs(["a"], ["a", *map(str, range(11))], CONFIG)
    cleanup.scan()
    plan = cleanup.propose("stray_file:docs", "quarantine", "**")
    assert "--allow-large" in site.run(f"plans approve {plan} --by ops", 2).stderr
    with pytest.raises(psycopg.IntegrityError):
        site.sql("UPDATE stocktake.plans SET status = 'approved'")
    cleanup.apply(plan, allow_large=True)
    assert in_root(site) == {"a"}


def test_purge_needs_confirming_and_keeps_what_a_row_now_needs(site, cleanup, plan):
    cleanup.apply(plan)
    assert "No file that may be purged" in site.run("plans purge --by ops --yes").stdout
    assert "Nothing was deleted" in site.run("plans purge --by ops --older-than 0", 2).stderr
    site.sql("INSERT INTO docs (path) VALUES ('y')")
    assert "Kept 1 file (a row refers to it now)" in site.run("plans purge --by ops --older-than 0 --yes").stdout
    assert quarantined(site) == [b"up/y"]
    cleanup.undo(plan)
    assert in_root(site) == {"a", "y"}


def test_a_bare_mount_point_spends_no_approval_undo_or_purge(site, cleanup, plan):
    @contextmanager
    def unmounted():
        (site.folder / "up").rename(site.folder / "volume")
        site.files("up/.gitkeep")
        yield
        shutil.rmtree(site.folder / "up")
        (site.folder / "volume").rename(site.folder / "up")

    with unmounted():
        cleanup.apply(plan)
    cleanup.scan()
    assert in_root(site) == {"a"}
    with unmounted():
        assert "may not be mounted" in site.run("plans purge --by ops --older-than 0 --yes", 3).stderr
        site.run(f"plans undo {plan} --by ops")
        site.run("worker --drain --retry-for 0")
    site.run("events discard --all")
    cleanup.undo(plan)
    assert in_root(site) == {"a", "d/x", "y"}


def test_two_plans_for_the_same_files_take_turns(site, cleanup):
    register = "INSERT INTO docs (path) SELECT %(unit)s FROM pg_sleep(0.3)"
    site.docs(["a"], ["a", "x", "y"], CONFIG.replace(" }", f", register = '{register}' }}"))
    cleanup.scan()
    for plan in (cleanup.newest(), cleanup.propose("stray_file:docs", "quarantine", "**")):
        cleanup.approve(plan)
    site.run("worker --drain")
    assert set(site.column("SELECT path FROM docs")) == in_root(site)


@pytest.mark.parametrize("job_status", ["failed", "todo"])
def test_an_undo_does_not_inherit_the_failure_to_apply(site, cleanup, plan, job_status):
    cleanup.apply_and_die_after(FolderWriter, "move", plan)
    cleanup.do(jobs.wake_plan, plan)
    site.sql(f"UPDATE stocktake.procrastinate_jobs SET status = '{job_status}' WHERE task_name = 'plan'")
    site.sql("UPDATE stocktake.job_details SET failed_at = now(), last_error = 'The disk is full'")
    assert "disk is full" in cleanup.do(read_standing, plan).activity
    cleanup.do(plans.request_undo, plan, "ops")
    assert cleanup.do(read_standing, plan).activity.startswith("The undo waits for a worker.")
    assert cleanup.do(jobs.dead_jobs) == []
    cleanup.drain()
    assert (cleanup.status(plan), in_root(site)) == ("undone", {"a", "d/x", "y"})
