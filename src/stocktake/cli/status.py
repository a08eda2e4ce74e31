"""`status`, and the commands that curate it: `ratify`, `pin` and `unpin`."""

from pathlib import Path

import click

from stocktake.cli import output
from stocktake.cli.decider import decider_option, name_of
from stocktake.cli.options import (
    Format,
    by_option,
    config_option,
    create_store_if_absent,
    format_option,
    ready_store,
    store_transaction,
)
from stocktake.core.errors import ConfigError

code_argument = click.argument("code", help="A registry's code.")


@click.command
@config_option
@click.option("--by", metavar="DIMENSION", help="Total by composition_level, species, model or verification_status.")
@click.option("--all", "everything", is_flag=True, help="Also list the tables that are only counted.")
@format_option
def status(config_file: Path | None, by: str | None, everything: bool, form: Format) -> None:
    """Show each registry as last scanned. Gives its figures, status, flags and next action."""
    from stocktake.cli.status_text import print_status
    from stocktake.store.issues import surface
    from stocktake.store.issues.verdict import read_status
    from stocktake.store.session import snapshot

    if by and by not in surface.DIMENSIONS:
        raise ConfigError(f"There is no dimension '{by}'. Choose from {', '.join(surface.DIMENSIONS)}.")
    with ready_store(config_file) as store, snapshot(store) as transaction:
        now = read_status(transaction)
    totals = now.totals[by] if by else []
    if form is Format.json:
        registries = [row.to_json() for row in surface.as_tree(now.registries)]
        output.print_json(now.to_json() | {"registries": registries, "totals": totals, "checks": now.checks})
    else:
        print_status(now, totals, everything=everything)


@click.command
@click.argument("condition", help="phantom or mis_stabled.")
@by_option
@config_option
@format_option
def ratify(condition: str, by: str, config_file: Path | None, form: Format) -> None:
    """Confirm a condition's definition. Its flag then no longer reads (unconfirmed)."""
    from stocktake.store.issues import decisions

    create_store_if_absent(config_file)
    with store_transaction(config_file) as transaction:
        definition = decisions.ratify(transaction, condition, by)
    if form is Format.json:
        output.print_json(definition)
    else:
        output.say(f"{definition.ratified_by} ratified {condition} on {output.shown(definition.ratified_at)}.")


@click.command
@code_argument
@decider_option
@config_option
def pin(code: str, by: str | None, config_file: Path | None) -> None:
    """Keep a registry at the top of the status surface."""
    from stocktake.store.issues import decisions

    with store_transaction(config_file) as transaction:
        changed = decisions.pin(transaction, code, name_of(by))
    output.say(f"Pinned {code}." if changed else f"{code} was already pinned.")


@click.command
@code_argument
@decider_option
@config_option
def unpin(code: str, by: str | None, config_file: Path | None) -> None:
    """Let a pinned registry go back to its place."""
    from stocktake.store.issues import decisions

    with store_transaction(config_file) as transaction:
        changed = decisions.unpin(transaction, code, name_of(by))
    output.say(f"Unpinned {code}." if changed else f"{code} was not pinned.")
