"""`events`."""

from pathlib import Path

import click

from stocktake.cli import output
from stocktake.cli.decider import decider_option, name_of
from stocktake.cli.options import Format, config_option, format_option, store_transaction
from stocktake.core.errors import ConfigError
from stocktake.core.text import plural

group = click.Group("events", help="Emitted events, and the dead-letter queue.")


@group.command("list")
@config_option
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, help="How many to list.")
@format_option
def list_(config_file: Path | None, limit: int, form: Format) -> None:
    """List Stocktake's events, newest first."""
    from stocktake.store.events.outbox import recent_events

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


@group.command
@config_option
@format_option
def dead(config_file: Path | None, form: Format) -> None:
    """List the jobs that have used up their attempts."""
    from stocktake.store.events import jobs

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


jobs_argument = click.argument("job_ids", nargs=-1, type=int, metavar="[JOB]...", help="Ids from `events dead`.")
all_option = click.option("--all", "everything", is_flag=True, help="Every dead job.")


@group.command
@jobs_argument
@all_option
@decider_option
@config_option
def retry(job_ids: tuple[int, ...], everything: bool, by: str | None, config_file: Path | None) -> None:
    """Queue dead jobs again."""
    count = _for_dead_jobs("retry", job_ids, everything, by, config_file)
    output.say(f"Queued {plural(count, 'job')} for the next worker.")


@group.command
@jobs_argument
@all_option
@decider_option
@config_option
def discard(job_ids: tuple[int, ...], everything: bool, by: str | None, config_file: Path | None) -> None:
    """Give up dead jobs for good. Use it for a destination that is gone."""
    output.say(f"Discarded {plural(_for_dead_jobs('discard', job_ids, everything, by, config_file), 'job')}.")


def _for_dead_jobs(
    verb: str, job_ids: tuple[int, ...], everything: bool, by: str | None, config_file: Path | None
) -> int:
    from stocktake.store.events import jobs

    if bool(job_ids) == everything:
        raise ConfigError(f"Name the jobs to {verb}, or pass --all. `stocktake events dead` lists them.")
    with store_transaction(config_file) as transaction:
        chosen = set(job_ids or (job.id for job in jobs.dead_jobs(transaction)))
        for job_id in sorted(chosen):
            (jobs.retry if verb == "retry" else jobs.discard)(transaction, job_id, name_of(by))
    return len(chosen)
