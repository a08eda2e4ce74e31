"""A store that an earlier release wrote keeps working, with its plans. `released/write.py` says how each was made."""

import json
import os
from pathlib import Path

import pytest

from stocktake.core.errors import ConfigError
from stocktake.store.issues.lookup import list_issues
from stocktake.store.migrate import migrate

QUARANTINED, POINTS_DELETED, TO_QUARANTINE, POINTS_TO_DELETE, TO_RECOUNT = range(1, 6)
AS_IF_WRITTEN_HERE = """
UPDATE stocktake.bindings SET database_name = current_database(), store_name = current_database(),
    system_identifier = here.system_identifier, store_identifier = here.system_identifier FROM pg_control_system() here;
UPDATE stocktake.plans SET database_name = current_database(), system_identifier = here.system_identifier
FROM pg_control_system() here"""


@pytest.fixture(params=["c2b5438", "b905258"])
def released(site, request):
    folder = Path(__file__).with_name("released") / request.param
    site.sql((folder / "dump.sql").read_text("utf-8"))
    if site.value("SELECT to_regclass('stocktake.bindings')"):
        site.sql(AS_IF_WRITTEN_HERE)
    site.configure((folder / "stocktake.toml").read_text("utf-8"))
    for name, file in json.loads((folder / "files.json").read_text()).items():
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


def test_its_pending_removals_are_superseded_and_its_other_plans_can_be_approved(released, cleanup):
    assert [cleanup.status(TO_QUARANTINE), cleanup.status(POINTS_TO_DELETE)] == ["superseded", "superseded"]
    assert cleanup.status(cleanup.apply(TO_RECOUNT)) == "applied"
    assert released.value("SELECT record_count FROM catalog") == 5
    assert (released.folder / "photos/spare.jpg").exists()


def test_its_quarantine_can_be_purged(released):
    released.run("plans purge --older-than 0s --yes --by ops")
    assert not list(released.folder.glob("up/.stocktake-quarantine/**/leftover.pdf"))


def test_its_issues_gain_details_and_are_otherwise_unchanged(released, cleanup):
    def state():
        statuses = {issue.coalesce_key: issue.status for issue in cleanup.do(list_issues, None)}
        return statuses, released.value("SELECT count(*) FROM stocktake.events")

    # The store ages with each day since it was written, and an issue that stays open is rightly escalated.
    released.configure(f"scan.escalate_after = '3650d'\n{(released.folder / 'stocktake.toml').read_text()}")
    before = state()
    released.scan()
    assert state() == before
    assert before[0]["phantom:docs"] == "archived"
    assert released.column("SELECT unit FROM stocktake.issue_units WHERE detail LIKE '%lost.pdf%'") == ["2"]


def test_each_of_its_issues_gets_a_hash_that_no_other_has_and_that_a_scan_keeps(released):
    table = released.config().store.issues or "stocktake.system_issues"
    hashes = f"SELECT violation_hash FROM {table} ORDER BY id"
    migrated = released.column(hashes)
    assert len(set(migrated)) == len(migrated) > 5
    assert released.value(f"SELECT bool_and(evidence_snapshot::jsonb ?& '{{gap, last_scan_date}}') FROM {table}")
    released.scan()
    assert released.column(hashes) == migrated


@pytest.mark.parametrize("released", ["b905258"], indirect=True)
@pytest.mark.parametrize("columns", [None, ("pins", "1")], ids=["as it was", "with outbox_columns"])
def test_its_adopted_outbox_keeps_its_payload(released, columns):
    if columns:
        names = 'outbox = "outbox", outbox_columns = { ref_table = "subject_table", ref_id = "subject_ref" }'
        released.configure((released.folder / "stocktake.toml").read_text().replace('outbox = "outbox"', names))
        migrate(released.config())
    released.run("pin docs")
    [(payload, *reference)] = released.sql(
        "SELECT payload, subject_table, subject_ref FROM outbox ORDER BY -id LIMIT 1"
    )
    assert payload == {"ref_table": "pins", "ref_id": "1"}
    assert tuple(reference) == (columns or (None, None))
