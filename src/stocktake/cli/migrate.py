"""`migrate`."""

from typing import Annotated

import typer

from stocktake.cli import output
from stocktake.cli.options import ConfigFile, Format, Formatted, configuration
from stocktake.errors import ConfigError


def migrate(
    config_file: ConfigFile = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the SQL, and change nothing.")] = False,
    rebind: Annotated[
        bool, typer.Option("--rebind", help="Let the store serve the database that is watched now.")
    ] = False,
    by: Annotated[str, typer.Option("--by", metavar="NAME", help="Who decides to rebind.")] = "",
    form: Formatted = Format.text,
) -> None:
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
