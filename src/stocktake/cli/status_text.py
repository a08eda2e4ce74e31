"""The status surface, written for a person."""

from collections.abc import Mapping
from typing import Any

from stocktake.cli.output import print_table, say, shown
from stocktake.issues import surface
from stocktake.store.session import Record, Transaction
from stocktake.text import plural, roughly

_FIGURES = ("counted", "actual", "orphan", "phantom", "gap")


def read_status(transaction: Transaction, dimension: str | None) -> dict[str, Any]:
    checks = surface.watchdog(transaction)
    return {
        "ok": all(check["ok"] for check in checks),
        "last_scan": surface.last_scan(transaction),
        "registries": surface.registries(transaction),
        "total": surface.grand_total(transaction),
        "totals": surface.totals(transaction, dimension) if dimension else [],
        "checks": checks,
        "archived": surface.archived_outside(transaction),
    }


def print_status(status: Mapping[str, Any]) -> None:
    registries, total = status["registries"], status["total"]
    if totals := status["totals"]:
        rows = [[row["value"] or "(none)", row["registries"], *(row[name] for name in _FIGURES)] for row in totals]
        print_table([totals[0]["dimension"], "registries", *_FIGURES], rows)
    elif registries:
        rows = [[_label(row), *(row[name] for name in _FIGURES), row["verification_status"]] for row in registries]
        print_table(["registry", *_FIGURES, "status"], rows)
    if total:
        _print_total(total)
    if not totals:
        for row in registries:
            _print_notes(row)
    codes = {row["code"] for row in registries}
    others = [check for check in status["checks"] if not check["ok"] and check["code"] not in codes]
    if others := others + [row | {"reason": f"{row['reason']} (archived)"} for row in status["archived"]]:
        say()
        say("Outside the registries:", "bold")
        for check in others:
            say(f"{check['code']}: {check['reason']}", indent=2)
    _print_verdict(status)


def _print_verdict(status: Mapping[str, Any]) -> None:
    say()
    age = f" Last scan: {roughly(status['last_scan']['age'])} ago." if status["last_scan"] else ""
    if not status["ok"]:
        say(f"Needs attention.{age}", "bold")
    elif status["archived"]:
        say(f"Only archived issues remain.{age}", "bold")
    else:
        say(f"Everything is verified.{age}", "green")


def _label(row: Record) -> str:
    return f"{'  ' * row['depth']}{row['code']}{' (pinned)' if row['pinned'] else ''}"


def _print_total(total: Record) -> None:
    figures = {name: shown(total[name]) for name in _FIGURES}
    unratified = total["phantom_status"] == "PIVOT_MISSING"
    if unratified:
        figures["phantom"] = f"PIVOT_MISSING ({figures['phantom']} unconfirmed)"
    say()
    say(f"Total: {', '.join(f'{name} {figure}' for name, figure in figures.items())}.")
    if total["unmeasured"]:
        say(f"A dash is a figure that could not be measured, in {plural(total['unmeasured'], 'registry')}.", "dim")
    if unratified:
        say("PIVOT_MISSING: nobody has yet confirmed what a phantom is (stocktake ratify phantom --by NAME).", "dim")


def _print_notes(row: Record) -> None:
    groups = row["details"].get("groups")
    if row["warning_flags"] or groups:
        say()
        say(f"{row['code']}: {', '.join(row['warning_flags']) or row['verification_status']}", "bold")
    if row["next_action"]:
        say(f"Next: {row['next_action']}", indent=2)
    if groups:
        listed = ", ".join(f"{group['label']} {group['rows']:,}" for group in groups)
        say(f"By {row['group_by']}: {listed}", indent=2)
