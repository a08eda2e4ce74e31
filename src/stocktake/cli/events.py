"""`events`."""

from pathlib import Path
from typing import Annotated

import typer

from stocktake.cli import output
from stocktake.cli.decider import Decider, name_of
from stocktake.cli.options import ConfigFile, Format, Formatted, store_transaction
from stocktake.errors import ConfigError
from stocktake.text import plural

app = typer.Typer(help="Emitted events, and the dead-letter queue.", no_args_is_help=True)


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
            [str(e.id), e.created_at, e.event_type, f"{e.ref_table} {e.ref_id}", e.coalesce_key or e.note]
            for e in events
        )
        output.print_table(["id", "when", "event", "refers to", "about"], rows)
    else:
        output.say("No events.")


@app.command()
def dead(config_file: ConfigFile = None, form: Formatted = Format.text) -> None:
    """List the jobs that have used up their attempts."""
    from stocktake.events import jobs

    with store_transaction(config_file) as transaction:
        found = jobs.dead_jobs(transaction)
    if form is Format.json:
        output.print_json([job.to_json() for job in found])
    elif found:
        rows = (
            [str(job.id), job.subscriber, job.subject, job.created_at, job.attempts, job.last_error] for job in found
        )
        output.print_table(["job", "for", "about", "queued", "attempts", "last error"], rows)
        output.say("Mend the cause, then run `stocktake events retry JOB`, or `--all`.", "dim")
    else:
        output.say("No dead jobs.")


Jobs = Annotated[list[int] | None, typer.Argument(metavar="[JOB]...", help="Ids from `events dead`.")]
Everything = Annotated[bool, typer.Option("--all", help="Every dead job.")]


@app.command()
def retry(
    job_ids: Jobs = None, everything: Everything = False, by: Decider = None, config_file: ConfigFile = None
) -> None:
    """Queue dead jobs again."""
    count = _for_dead_jobs("retry", job_ids, everything, by, config_file)
    output.say(f"Queued {plural(count, 'job')} for the next worker.")


@app.command()
def discard(
    job_ids: Jobs = None, everything: Everything = False, by: Decider = None, config_file: ConfigFile = None
) -> None:
    """Give up dead jobs for good, such as those for a destination that is gone."""
    output.say(f"Discarded {plural(_for_dead_jobs('discard', job_ids, everything, by, config_file), 'job')}.")


def _for_dead_jobs(
    verb: str, job_ids: list[int] | None, everything: bool, by: str | None, config_file: Path | None
) -> int:
    from stocktake.events import jobs

    if bool(job_ids) == everything:
        raise ConfigError(f"Name the jobs to {verb}, or pass --all. `stocktake events dead` lists them.")
    with store_transaction(config_file) as transaction:
        chosen = set(job_ids or (job.id for job in jobs.dead_jobs(transaction)))
        for job_id in sorted(chosen):
            (jobs.retry if verb == "retry" else jobs.discard)(transaction, job_id, name_of(by))
    return len(chosen)
