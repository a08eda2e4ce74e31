"""`migrate`."""

from pathlib import Path

import click

from stocktake.cli import output
from stocktake.cli.options import Format, config_option, configuration, format_option
from stocktake.core.errors import ConfigError


@click.command
@config_option
@click.option("--dry-run", is_flag=True, help="Print the SQL, and change nothing.")
@click.option("--rebind", is_flag=True, help="Let the store serve the database that is watched now.")
@click.option("--by", default="", show_default=False, metavar="NAME", help="Who decides to rebind.")
@format_option
def migrate(config_file: Path | None, dry_run: bool, rebind: bool, by: str, form: Format) -> None:
    """Create or upgrade the store, and adopt a site's existing tables."""
    from stocktake.store import migrate as migrations

    if rebind != bool(by.strip()):
        raise ConfigError("--rebind needs --by NAME." if rebind else "--by has no effect without --rebind.")
    if rebind and dry_run:
        raise ConfigError("--dry-run shows only a migration's SQL, so it cannot be combined with --rebind.")
    config = configuration(config_file, required=False)
    if dry_run:
        script = migrations.script(config)
        output.print_json({"sql": script}) if form is Format.json else output.print_utf8([script, "\n"])
        return
    with output.progress("Migrating"):
        done = [step.description for step in migrations.migrate(config)]
        done += migrations.rebind_store(config, by.strip()) if rebind else []
    if form is Format.json:
        output.print_json({"done": done})
        return
    for description in done:
        output.say(f"{description}.")
    output.say("The store is up to date.", "bold")
