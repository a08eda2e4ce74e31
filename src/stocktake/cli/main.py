"""The `stocktake` command."""

import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from stocktake.cli import signals, streams
from stocktake.cli.options import CONFIG_VARIABLE, ConfigFile
from stocktake.errors import StocktakeError, describe_bug
from stocktake.text import printable

# Each command with its module, which has either a group of commands named `app`, or a function of that name.
COMMANDS = {
    "init": "init",
    "check": "detection",
    "scan": "detection",
    "status": "status",
    "worker": "worker",
    "serve": "serve",
    "migrate": "migrate",
    "ratify": "status",
    "pin": "status",
    "unpin": "status",
    "demo": "demo",
    "issues": "issues",
    "plans": "plans",
    "events": "events",
    "notify": "notify",
    "tokens": "tokens",
}
# Start-up makes many objects that live to the end. Python's default, 700, has it go through them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def build_app(first_word: str) -> typer.Typer:
    """With only the command that is about to run, if that is known, since each takes time to load."""
    app = typer.Typer(
        help="Check that what a PostgreSQL database says exists really does.",
        epilog="Exit codes: 0 clean or done, 1 findings, 2 bad usage or a refused request, 3 could not check.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        add_completion=first_word not in COMMANDS,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_before_any_command)
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        module = importlib.import_module(f"stocktake.cli.{COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stocktake {version('stocktake')}")
        raise typer.Exit


def _before_any_command(
    config_file: ConfigFile = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if config_file:  # lets --config stand before the command as well as after it
        os.environ[CONFIG_VARIABLE] = str(config_file)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Pydantic would search every installed package for plugins, and show the configuration to those that it finds.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    streams.guard()
    signals.stop_on_signals()
    try:
        build_app("".join(sys.argv[1:2]))(prog_name="stocktake")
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
