"""What the demo shows: a scan, the repairs and their result, each with the command that does it."""

import multiprocessing
import os
import sys
import webbrowser
from contextlib import suppress

from stocktake.cleanup import plans
from stocktake.cleanup.plans import Plan
from stocktake.cleanup.propose import propose
from stocktake.cli.output import say
from stocktake.cli.plan_text import print_plan, read_plan
from stocktake.cli.process import stop_on_signals
from stocktake.cli.report_text import print_report
from stocktake.cli.status_text import print_status
from stocktake.core.config.settings import Config
from stocktake.core.model import SAMPLE_SIZE, Selection
from stocktake.demo import sample_site
from stocktake.runs.scan import run_scan
from stocktake.store.issues.lookup import list_issues
from stocktake.store.issues.verdict import read_status
from stocktake.store.session import Store, Transaction
from stocktake.worker.loop import Worker
from stocktake.worker.upkeep import Policy

_ACTOR = "demo"
_OLD_FILES = "old/*.xlsx"


def _command(words: str, purpose: str) -> None:
    say()
    say(f"$ stocktake {words}", "bold magenta")
    say(f"# {purpose}", "dim")
    say()


def _drain(store: Store) -> None:
    was_stopped = Worker(store, Policy(concurrency=1)).run(drain=True)
    stop_on_signals()  # the worker had its own handlers
    if was_stopped:
        raise KeyboardInterrupt


def walk(store: Store) -> None:
    _command("scan", "Compares the database with the files, the index and its own counters. It repairs nothing.")
    print_report(run_scan(store, Selection()), store.config, all_units=False, recorded=True)

    _command("worker --drain", "A worker proposes recounts, and restores from the backup. Each waits for approval.")
    _drain(store)
    with store.transaction() as transaction:
        for plan in reversed(plans.list_plans(transaction, status="pending")):
            say(f"Plan {plan.id}: {plan.description}")

    words = f"plans propose stray_file:photos --action quarantine --by {_ACTOR}"
    _command(words, "A plan takes only the file that a row gave up. Code may well use the others.")
    quarantine = propose(store, "stray_file:photos", "quarantine", _ACTOR)
    with store.transaction() as transaction:
        print_plan(read_plan(transaction, quarantine.id, SAMPLE_SIZE))

    _command(
        f"plans approve PLAN --by {_ACTOR}", "A worker checks each unit again, acts, and scans. Only a scan resolves."
    )
    with store.transaction() as transaction:
        for plan in plans.list_plans(transaction, status="pending"):
            plans.approve(transaction, plan.id, _ACTOR)
    _drain(store)
    with store.transaction() as transaction:
        for plan in reversed(plans.list_plans(transaction, status="applied")):
            _print_changes(transaction, plan)
        for issue in list_issues(transaction, "resolved"):
            say(f"Resolved: {issue.coalesce_key}", "green")

    _command(
        f"{words} --match '{_OLD_FILES}'", "Any other file goes only if a person names it, and approves that plan."
    )
    named = propose(store, "stray_file:photos", "quarantine", _ACTOR, match=[_OLD_FILES])
    with store.transaction() as transaction:
        plans.approve(transaction, named.id, _ACTOR)
    _drain(store)
    with store.transaction() as transaction:
        _print_changes(transaction, plans.find_plan(transaction, named.id))
        _command("status", "What is left needs a person, such as placeholder.png, which only the site's code names.")
        print_status(read_status(transaction))


def _print_changes(transaction: Transaction, plan: Plan) -> None:
    for unit in plans.plan_units(transaction, plan.id, SAMPLE_SIZE):
        say(f"Plan {plan.id}, {plan.action}, {unit.unit}: {unit.change} ({plan.word_for(unit.state)})")


def serve(store: Store, port: int) -> None:
    from stocktake.web import server, tokens

    run_scan(store, Selection())
    _drain(store)
    run_scan(store, Selection())  # the worker has checked only some registries again
    with store.transaction() as transaction:
        sample_site.add_history(transaction)
        token = tokens.create_token(transaction, _ACTOR, "approver")

    def announce(url: str) -> None:
        say(f"The sample site is at {url}", "bold")
        say(f"To approve a plan, sign in with this token: {token}")
        say("Press Ctrl-C to stop.", "dim")
        sys.stdout.flush()
        if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(url)

    worker = multiprocessing.get_context("spawn").Process(target=_work, args=(store.config,))
    worker.start()
    try:
        server.serve(store.config, port=port, on_ready=announce)
    finally:
        worker.terminate()
        worker.join()


def _work(config: Config) -> None:
    with suppress(KeyboardInterrupt), Store(config) as store:
        Worker(store, Policy(concurrency=1)).run(drain=False)
