"""The `stocktake` command."""

import gc
import os
import sys
from typing import Annotated

import typer

from stocktake.cli import (
    demo,
    detection,
    events,
    init,
    issues,
    migrate,
    notify,
    plans,
    serve,
    signals,
    status,
    streams,
    tokens,
    worker,
)
from stocktake.cli.options import CONFIG_VARIABLE, ConfigFile
from stocktake.errors import StocktakeError, describe_bug
from stocktake.text import printable

app = typer.Typer(
    help="Check that what a PostgreSQL database says exists really does.",
    epilog="Exit codes: 0 clean or done, 1 findings, 2 bad usage or a refused request, 3 could not check.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    init.init,
    detection.check,
    detection.scan,
    status.status,
    worker.worker,
    serve.serve,
    migrate.migrate,
    status.ratify,
    status.pin,
    status.unpin,
    demo.demo,
):
    app.command()(command)
app.add_typer(issues.app, name="issues")
app.add_typer(plans.app, name="plans")
app.add_typer(events.app, name="events")
app.add_typer(notify.app, name="notify")
app.add_typer(tokens.app, name="tokens")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stocktake {version('stocktake')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    config_file: ConfigFile = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if config_file:  # lets --config stand before the command as well as after it
        os.environ[CONFIG_VARIABLE] = str(config_file)


def main() -> None:
    streams.guard()
    signals.stop_on_signals()
    try:
        app(prog_name="stocktake")
    except StocktakeError as error:
        print(f"stocktake: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:  # noqa: BLE001 - Python's own exit code, 1, would read as "findings"
        print(f"stocktake: {describe_bug(error)}", file=sys.stderr)
        sys.exit(3)
    finally:
        streams.finish()
        signals.exit_if_interrupted()
        gc.freeze()  # spares a last collection of every imported module on the way out
