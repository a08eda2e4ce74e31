"""`notify test`."""

import sys
from pathlib import Path

import click

from stocktake.cli import output
from stocktake.cli.options import Format, config_option, configuration, format_option
from stocktake.core.errors import ConfigError, DeliveryFailed

group = click.Group("notify", help="Where notifications go.")


@group.command("test")
@config_option
@format_option
def send_tests(config_file: Path | None, form: Format) -> None:
    """Send a test message to every destination, webhook and heartbeat."""
    from stocktake.notify.destinations import all_destinations

    destinations = all_destinations(configuration(config_file))
    if not destinations:
        raise ConfigError("There is nothing to test. Add a [notify.NAME], [webhook.NAME] or [heartbeat] section.")
    errors: dict[str, str | None] = dict.fromkeys(destinations)
    for name, destination in destinations.items():
        try:
            destination.send_test()
        except DeliveryFailed as error:
            errors[name] = str(error)
    if form is Format.json:
        output.print_json([{"destination": name, "ok": not error, "error": error} for name, error in errors.items()])
    else:
        for name, failure in errors.items():
            output.say(f"{name}: {f'failed: {failure}' if failure else 'delivered'}", "red" if failure else "green")
    sys.exit(DeliveryFailed.exit_code if any(errors.values()) else 0)
