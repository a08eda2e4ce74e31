"""What an event sets off: the issue is read afresh, and gets a plan, a second scan, or nothing."""

import logging

from stocktake.cleanup import plans
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import selection_of
from stocktake.cleanup.propose import propose, supersede
from stocktake.config.delivery import REMOVING_ACTIONS
from stocktake.db.queries import Queries
from stocktake.errors import NotFound, Refused, Unreachable, Unreadable
from stocktake.events.outbox import Event, emit
from stocktake.events.subscribers import wake_workflow
from stocktake.issues.lifecycle import lock_issues
from stocktake.issues.lookup import find_issue
from stocktake.model import DATABASE_SCOPE
from stocktake.scan import run_unattended_scan
from stocktake.store.session import Record, Store, Transaction

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


def attend(store: Store, coalesce_key: str) -> None:
    with store.transaction() as transaction:
        lock_issues(transaction)
        try:
            issue = find_issue(transaction, coalesce_key)
        except NotFound:  # the site deleted the row; the next scan files it anew
            return
        if issue["status"] != "open" or not issue["holds"]:
            _stand_down(transaction, issue)
            return
        history = transaction.rows(QUERIES["history"], issue)[0]
        if not history["seen_by_an_ordinary_scan"]:
            transaction.execute(QUERIES["ask_to_be_woken"], issue)
        if issue["condition"] == "label_missing" and not history["classified"]:
            table = transaction.layout.issues.table.name
            emit(transaction, Event("label.classify", table, str(issue["id"]), issue["finding_id"]))
    if issue["condition"] == "unverifiable" or (issue["condition"] == "phantom" and issue["units_kept"]):
        if history["cause"] is None and not history["scanned_since"]:
            run_unattended_scan(store, selection_of(issue), "recheck")
        return
    for action in ACTIONS.get(issue["condition"], {}).keys() - REMOVING_ACTIONS:
        # The scan after a plan starts no automatic plan, and a repair that does not hold needs a person.
        trusted = history["seen_by_an_ordinary_scan"] and not history["last_repair_failed"]
        _propose(store, issue, action, automatic=action in store.config.cleanup.auto and trusted)


def _propose(store: Store, issue: Record, action: str, *, automatic: bool) -> None:
    try:
        plan = propose(store, issue["coalesce_key"], action, None, automatic=automatic)
        log.info("Plan %s (%s) for %s is %s.", plan["id"], action, issue["coalesce_key"], plan["status"])
    except Refused as reason:
        log.debug("No plan for %s: %s", issue["coalesce_key"], reason)
    except Unreadable as error:
        # Such as a table that the role may not read: it is no fault of the job, and retrying would end in a dead one.
        if isinstance(error, Unreachable) or issue["condition"] != "unregistered":
            raise
        log.info("No plan for %s: %s.", issue["coalesce_key"], error)


def _stand_down(transaction: Transaction, issue: Record) -> None:
    for plan in transaction.rows(QUERIES["needless"], issue):
        supersede(transaction, plan["id"], f"the issue is {issue['status']}")
    if issue["condition"] == "unverifiable" and not issue["holds"]:
        scope = {"scope": None if issue["entity_code"] == DATABASE_SCOPE else issue["entity_code"]}
        for plan in transaction.rows(QUERIES["held_back_plans"], scope):
            plans.wake(transaction, plan["id"])
        for held in transaction.rows(QUERIES["held_back_issues"], scope | {"conditions": list(ACTIONS)}):
            wake_workflow(transaction, held["coalesce_key"])
