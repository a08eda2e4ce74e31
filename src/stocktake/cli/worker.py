"""`worker`."""

from pathlib import Path

import click

from stocktake.cli.options import config_option, configuration, duration


@click.command
@config_option
@click.option("--drain", is_flag=True, help="Do the jobs that are due, start no scan, and exit.")
@click.option("--concurrency", type=click.IntRange(1, 32), default=3, help="How many jobs to run at once.")
@click.option("--retry-for", default="24h", metavar="TIME", help="How long to retry a job before it is dead.")
@click.option("--job-timeout", default="2h", metavar="TIME", help="When a scan or a plan counts as hung.")
def worker(config_file: Path | None, drain: bool, concurrency: int, retry_for: str, job_timeout: str) -> None:
    """Run scheduled scans, cleanup and notifications."""
    import logging

    from stocktake.core.model import Selection
    from stocktake.runs.scan import open_or_create_store, require_sound_start
    from stocktake.store.events import outbox
    from stocktake.store.issues.lifecycle import lock_issues
    from stocktake.worker.loop import Worker
    from stocktake.worker.runner import log_to_stderr
    from stocktake.worker.upkeep import Policy

    policy = Policy(concurrency, duration(retry_for, "--retry-for"), duration(job_timeout, "--job-timeout"))
    config = configuration(config_file)
    if config.notify or config.webhook or config.heartbeat:
        from stocktake.notify.destinations import all_destinations

        all_destinations(config)
    with open_or_create_store(config, Selection()) as store:
        require_sound_start(store, will_scan=not drain)
        with store.transaction() as transaction:
            lock_issues(transaction)
            outbox.remember(transaction, forget_others=True)
        log_to_stderr()
        if not drain:
            logging.getLogger("stocktake").info("The worker is running.")
        Worker(store, policy).run(drain=drain)
