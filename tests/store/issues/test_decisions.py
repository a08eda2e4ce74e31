"""A decision applies to what the person saw."""

from datetime import UTC, datetime, timedelta

import pytest

from stocktake.cleanup import plans
from stocktake.core.errors import AlreadyDone, NotFound, Outdated
from stocktake.store.events import jobs
from stocktake.store.issues.decisions import archive, unarchive
from stocktake.store.issues.lookup import find_issue
from tests.support.site import DOCS_CONFIG

KEY = "stray_file:docs"


@pytest.fixture
def do(site, cleanup):
    site.docs(["a"], ["a", "x"], DOCS_CONFIG.replace(" }", ", grace = '0s' }"))
    cleanup.scan()
    return cleanup.do


def test_archiving_is_refused_if_the_issue_has_grown(site, do):
    seen = do(find_issue, KEY).state
    site.scan()
    assert do(find_issue, KEY).state == seen
    site.files("up/y", "up/z")
    site.scan()
    with pytest.raises(Outdated, match="now has 3 units, not 1"):
        do(archive, KEY, reason="known", by="ops", seen=seen)
    assert do(find_issue, KEY).status == "open"


def test_a_second_archiving_names_the_first_and_keeps_its_date(do):
    seen, until = do(find_issue, KEY).state, datetime.now(UTC) + timedelta(days=7)
    do(archive, KEY, reason="known", by="ops", until=until, seen=seen)
    with pytest.raises(AlreadyDone):
        do(archive, KEY, reason="known", by="ops", until=until, seen=seen)
    with pytest.raises(Outdated, match=r"ops archived .* until"):
        do(archive, KEY, reason="mine", by="dev", seen=seen)
    assert do(archive, KEY, reason="still known", by="dev").archived_until == until


def test_unarchiving_opens_the_issue_once(site, do):
    seen = do(archive, KEY, reason="known", by="ops").state
    assert do(unarchive, KEY, by="ops", seen=seen).status == "open"
    with pytest.raises(AlreadyDone):
        do(unarchive, KEY, by="ops", seen=seen)
    with pytest.raises(Outdated, match="ops unarchived"):
        do(unarchive, KEY, by="dev", seen=seen)
    site.scan()
    assert site.column("SELECT actor FROM stocktake.events ORDER BY id") == [None, "ops", "ops"]


def test_a_stale_rejection_does_not_withdraw_an_approval(cleanup, do):
    plan = cleanup.approve(cleanup.propose(KEY, "quarantine", "**"))
    with pytest.raises(Outdated, match=f"ops approved plan {plan}"):
        do(plans.reject, plan, "dev", seen="pending")
    assert do(plans.reject, plan, "dev", seen="approved").status == "rejected"


def test_a_repeated_decision_is_told_from_a_lost_race(cleanup, do):
    plan = cleanup.apply(cleanup.propose(KEY, "quarantine", "**"))
    with pytest.raises(AlreadyDone):
        do(plans.approve, plan, "ops", seen="pending")
    with pytest.raises(Outdated, match="ops approved"):
        do(plans.approve, plan, "dev", seen="pending")
    cleanup.undo(plan)
    with pytest.raises(AlreadyDone):
        do(plans.request_undo, plan, "ops", seen="applied")


def test_a_dead_job_is_known_to_its_plan_and_is_decided_once(site, cleanup, do):
    def die(error):
        site.sql("UPDATE stocktake.procrastinate_jobs SET status = 'doing' WHERE status = 'todo'")
        site.sql("UPDATE stocktake.procrastinate_jobs SET status = 'failed' WHERE status = 'doing'")
        site.sql("UPDATE stocktake.job_details SET last_error = %s, failed_at = now()", [error])
        return do(jobs.job_of_plan, plan)

    plan = cleanup.approve(cleanup.propose(KEY, "quarantine", "**"))
    first = die("the disk is full")
    assert (first.status, first.last_error, first.plan_id) == ("dead", "the disk is full", plan)
    do(jobs.retry, first.id, "ops", seen=first.state)
    second = die("the disk is gone")
    with pytest.raises(Outdated, match=r"ops retried .* the disk is gone"):
        do(jobs.discard, first.id, "dev", seen=first.state)
    do(jobs.discard, first.id, "dev", seen=second.state)
    with pytest.raises(AlreadyDone):
        do(jobs.discard, first.id, "dev", seen=second.state)
    with pytest.raises(NotFound, match="dev discarded"):
        do(jobs.retry, first.id, "ops", seen=second.state)
