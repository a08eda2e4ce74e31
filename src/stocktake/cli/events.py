"""`events`."""

from typing import Annotated

import typer

from stocktake.cli import output
from stocktake.cli.options import ConfigFile, Format, Formatted, store_transaction

app = typer.Typer(help="The events that Stocktake has emitted.", no_args_is_help=True)


@app.command("list")
def list_(
    config_file: ConfigFile = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")] = 50,
    form: Formatted = Format.text,
) -> None:
    """List Stocktake's events, newest first."""
    from stocktake.events.outbox import recent_events

    with store_transaction(config_file) as transaction:
        events = recent_events(transaction, limit)
    if form is Format.json:
        output.print_json(events)
    elif events:
        rows = (
            [
                str(e["id"]),
                e["created_at"],
                e["event_type"],
                f"{e['ref_table']} {e['ref_id']}",
                e["coalesce_key"] or e["note"],
            ]
            for e in events
        )
        output.print_table(["id", "when", "event", "refers to", "about"], rows)
    else:
        output.say("No events.")
