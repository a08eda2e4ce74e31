"""The `stocktake` command."""

import atexit
import gc
import importlib
import os
import re
import sys
from pathlib import Path

import click

from stocktake.cli import process
from stocktake.cli.completion import install_option
from stocktake.cli.options import CONFIG_VARIABLE, config_option
from stocktake.core.errors import StocktakeError, describe_bug
from stocktake.core.text import printable

# Each command with its module, which has either a `group` of commands, or a command of that name.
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
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Stocktake(click.Group):
    """Imports a command only when it is asked for, since each takes time to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Click compares a misspelt name with all the commands that it has been given.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            module = importlib.import_module(f"stocktake.cli.{COMMANDS[name]}")
            self.add_command(getattr(module, "group", None) or getattr(module, name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would print a line, and exit with the code of "findings"
            sys.exit(130)


@click.group(
    cls=_Stocktake,
    epilog="Exit codes: 0 clean or done, 1 findings, 2 bad usage or a refused request, 3 could not check.",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120},
)
@config_option
@click.version_option(package_name="stocktake", message="%(prog)s %(version)s", help="Print the version.")
@install_option
def stocktake(config_file: Path | None) -> None:
    """Check that what a PostgreSQL database says exists really does."""
    if config_file:  # lets --config stand before the command as well as after it
        os.environ[CONFIG_VARIABLE] = str(config_file)


def _show_usage_error(error: click.ClickException) -> None:
    """It quotes what was typed, which may hold control characters, a pasted token or a URL with a password."""
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        print(error.message)
        return
    message = printable(re.sub(r"(stk_)\w+|(://).*@", r"\1\2…", error.format_message()))
    click.UsageError(message, getattr(error, "ctx", None)).show()


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Pydantic would search every installed package for plugins, and show them the data that it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    process.guard()
    process.stop_on_signals()
    exit_code = 3
    # This runs after the other exit handlers. It spares freeing each object, which the system does faster.
    atexit.register(lambda: os._exit(exit_code))
    try:
        exit_code = _run()
    finally:
        process.finish()
        process.exit_if_interrupted()
    sys.exit(exit_code)


def _run() -> int:
    try:
        stocktake(prog_name="stocktake", standalone_mode=False)
    except SystemExit as ending:
        return int(ending.code or 0)
    except click.ClickException as error:
        _show_usage_error(error)
        return 2
    except click.Abort:  # Ctrl-C, before any command had begun
        return 130
    except StocktakeError as error:
        print(f"stocktake: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except Exception as error:  # noqa: BLE001 - Python's own exit code, 1, would read as "findings"
        print(f"stocktake: {describe_bug(error)}", file=sys.stderr)
        return 3
    return 0
