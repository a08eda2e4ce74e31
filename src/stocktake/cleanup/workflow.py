"""What an event sets off: the issue is read afresh, and gets a plan, a second scan, or nothing."""

import logging
from dataclasses import dataclass

from stocktake.cleanup import plans
from stocktake.cleanup.actions.table import ACTIONS, offered_actions
from stocktake.cleanup.context import selection_of
from stocktake.cleanup.propose import propose
from stocktake.core.errors import NotFound, Refused, Unreachable, Unreadable
from stocktake.core.model import DATABASE_SCOPE
from stocktake.db.queries import Queries
from stocktake.runs.scan import run_unattended_scan
from stocktake.store.events import jobs
from stocktake.store.events.outbox import Event, emit, wake_workflow
from stocktake.store.issues.lifecycle import lock_issues
from stocktake.store.issues.lookup import Issue, find_issue
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _History:
    """What has happened since the scan that last opened or changed an issue."""

    cause: str | None  # why the workflow ran that scan; None if it did not
    scanned_since: bool
    seen_by_an_ordinary_scan: bool
    last_repair_failed: bool
    classified: bool


def attend(store: Store, coalesce_key: str) -> None:
    with store.transaction() as transaction:
        lock_issues(transaction)
        try:
            issue = find_issue(transaction, coalesce_key)
        except NotFound:  # the site deleted the row; the next scan files it anew
            return
        if issue.condition == "unverifiable" and (issue.units_kept or not issue.holds):
            _release_what_it_held_back(transaction, issue)
        if issue.status != "open" or not issue.holds:
            _stand_down(transaction, issue)
            return
        [history] = transaction.records(_History, QUERIES["history"], {"finding_id": issue.finding_id})
        if not history.seen_by_an_ordinary_scan:
            transaction.execute(QUERIES["ask_to_be_woken"], {"finding_id": issue.finding_id})
        if issue.condition == "label_missing" and not history.classified:
            table = transaction.layout.issues.table.name
            emit(transaction, Event("label.classify", table, str(issue.id), issue.finding_id))
    is_an_outage = issue.condition == "unverifiable" and not issue.units_kept
    may_pass = is_an_outage or (issue.condition == "phantom" and issue.units_kept)
    if may_pass and history.cause is None and not history.scanned_since:
        run_unattended_scan(store, selection_of(issue), "recheck")
    # The scan after a plan starts no automatic plan, and a repair that does not hold needs a person.
    trusted = history.seen_by_an_ordinary_scan and not history.last_repair_failed
    for name, action in offered_actions(store.config, issue).items():
        if action.is_proposed_unasked(store.config, issue):
            _propose(store, issue, name, automatic=name in store.config.cleanup.auto and trusted)


def _propose(store: Store, issue: Issue, action: str, *, automatic: bool) -> None:
    try:
        plan = propose(store, issue.coalesce_key, action, None, automatic=automatic)
        log.info("Plan %s (%s) for %s is %s.", plan.id, action, issue.coalesce_key, plan.status)
    except Refused as reason:
        log.debug("No plan for %s: %s", issue.coalesce_key, reason)
    except Unreadable as error:
        # Such as a table that the role may not read: it is no fault of the job, and retrying would end in a dead one.
        if isinstance(error, Unreachable) or issue.condition != "unregistered":
            raise
        log.info("No plan for %s: %s.", issue.coalesce_key, error)


def _stand_down(transaction: Transaction, issue: Issue) -> None:
    for plan_id in transaction.column(QUERIES["needless"], {"finding_id": issue.finding_id, "holds": issue.holds}):
        plans.supersede(transaction, plan_id, f"the issue is {issue.status}")


def _release_what_it_held_back(transaction: Transaction, issue: Issue) -> None:
    scope = {"scope": None if issue.entity_code == DATABASE_SCOPE else issue.entity_code}
    for plan_id in transaction.column(QUERIES["held_back_plans"], scope):
        jobs.wake_plan(transaction, plan_id)
    for key in transaction.column(QUERIES["held_back_issues"], scope | {"conditions": list(ACTIONS)}):
        wake_workflow(transaction, key)
