"""The `stocktake` command."""

import io
import os
import sys
from typing import Annotated

import typer

from stocktake.cli import detection, events, issues, migrate, status
from stocktake.cli.options import CONFIG_VARIABLE, ConfigFile
from stocktake.errors import StocktakeError
from stocktake.text import printable

app = typer.Typer(
    help="Check that what a PostgreSQL database says exists really does.",
    epilog="Exit codes: 0 clean or done, 1 findings, 2 bad usage or a refused request, 3 could not check.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    detection.check,
    detection.scan,
    status.status,
    migrate.migrate,
    status.ratify,
    status.pin,
    status.unpin,
):
    app.command()(command)
app.add_typer(issues.app, name="issues")
app.add_typer(events.app, name="events")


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="stocktake")
    except StocktakeError as error:
        print(f"stocktake: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:  # noqa: BLE001 - Python's own exit code, 1, would read as "findings"
        import traceback

        # Only the type and the place: the message of an unforeseen error may hold a secret.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{type(error).__name__} at {os.path.basename(place.filename)}:{place.lineno}"
        print(f"stocktake: internal error ({where}). Set STOCKTAKE_DEBUG=1 to see more.", file=sys.stderr)
        if os.environ.get("STOCKTAKE_DEBUG"):
            traceback.print_exc()
        sys.exit(3)
