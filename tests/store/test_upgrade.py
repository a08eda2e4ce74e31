"""A store that the first release wrote keeps working, with its plans. `released/write.py` says how it was made."""

import json
import os
from pathlib import Path

import pytest

from stocktake.errors import ConfigError
from stocktake.store.migrate import migrate

RELEASED = Path(__file__).with_name("released")
QUARANTINED, POINTS_DELETED, TO_QUARANTINE, POINTS_TO_DELETE, TO_RECOUNT = range(1, 6)


@pytest.fixture
def released(site):
    site.sql((RELEASED / "dump.sql").read_text("utf-8"))
    site.configure((RELEASED / "stocktake.toml").read_text("utf-8"))
    for name, file in json.loads((RELEASED / "files.json").read_text()).items():
        os.utime(site.write(name, file["text"]), ns=(file["modified_ns"],) * 2)
    with pytest.raises(ConfigError, match="stocktake migrate"):
        site.store()
    migrate(site.config())
    return site


def test_its_applied_plans_can_be_undone(released, cleanup):
    cleanup.undo(QUARANTINED)
    cleanup.undo(POINTS_DELETED)
    assert (released.folder / "up/old/leftover.pdf").read_text() == "up/old/leftover.pdf"
    assert released.sql("SELECT post, body FROM chunks ORDER BY id") == [(1, "one"), (2, "two")]


def test_its_pending_plans_can_be_approved(released, cleanup):
    for plan in (TO_QUARANTINE, POINTS_TO_DELETE, TO_RECOUNT):
        assert cleanup.status(cleanup.apply(plan)) == "applied"
    assert not (released.folder / "photos/spare.jpg").exists()
    assert released.column("SELECT note FROM note_chunks") == [1]
    assert released.value("SELECT record_count FROM catalog") == 5


def test_its_quarantine_can_be_purged(released):
    released.run("plans purge --older-than 0s --yes --by ops")
    assert not list(released.folder.glob("up/.stocktake-quarantine/**/leftover.pdf"))


def test_its_issues_gain_details_and_are_otherwise_unchanged(released, cleanup):
    before = cleanup.issues(), released.value("SELECT count(*) FROM stocktake.events")
    released.scan()
    assert (cleanup.issues(), released.value("SELECT count(*) FROM stocktake.events")) == before
    assert cleanup.issues()["phantom:docs"] == "archived"
    assert released.column("SELECT unit FROM stocktake.issue_units WHERE detail LIKE '%lost.pdf%'") == ["2"]
