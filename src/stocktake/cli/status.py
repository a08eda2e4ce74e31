"""`status`, and the commands that curate it: `ratify`, `pin` and `unpin`."""

from typing import Annotated

import typer

from stocktake.cli import output
from stocktake.cli.decider import Decider, name_of
from stocktake.cli.options import (
    By,
    ConfigFile,
    Format,
    Formatted,
    create_store_if_absent,
    ready_store,
    store_transaction,
)
from stocktake.errors import ConfigError

Code = Annotated[str, typer.Argument(metavar="CODE", help="A registry's code.")]


def status(
    config_file: ConfigFile = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="DIMENSION", help="Total by composition_level, species, model or verification_status."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also list the tables that are only counted.")] = False,
    form: Formatted = Format.text,
) -> None:
    """Show each registry's figures, status, flags and next action, as last scanned."""
    from stocktake.cli.status_text import print_status
    from stocktake.issues import surface
    from stocktake.issues.snapshot import snapshot
    from stocktake.issues.verdict import read_status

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


def ratify(
    condition: Annotated[str, typer.Argument(metavar="CONDITION", help="phantom or mis_stabled.")],
    by: By,
    config_file: ConfigFile = None,
    form: Formatted = Format.text,
) -> None:
    """Confirm a condition's definition, so that its flag no longer reads (unconfirmed)."""
    from stocktake.issues import curation

    create_store_if_absent(config_file)
    with store_transaction(config_file) as transaction:
        definition = curation.ratify(transaction, condition, by)
    if form is Format.json:
        output.print_json(definition)
    else:
        output.say(f"{definition.ratified_by} ratified {condition} on {output.shown(definition.ratified_at)}.")


def pin(code: Code, by: Decider = None, config_file: ConfigFile = None) -> None:
    """Keep a registry at the top of the status surface."""
    from stocktake.issues import curation

    with store_transaction(config_file) as transaction:
        changed = curation.pin(transaction, code, name_of(by))
    output.say(f"Pinned {code}." if changed else f"{code} was already pinned.")


def unpin(code: Code, by: Decider = None, config_file: ConfigFile = None) -> None:
    """Let a pinned registry go back to its place."""
    from stocktake.issues import curation

    with store_transaction(config_file) as transaction:
        changed = curation.unpin(transaction, code, name_of(by))
    output.say(f"Unpinned {code}." if changed else f"{code} was not pinned.")
