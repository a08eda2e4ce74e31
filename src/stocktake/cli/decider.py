"""The name under which a command's decision is recorded, where `--by` is optional."""

import getpass
import os

import click

decider_option = click.option("--by", metavar="NAME", help="Who decides this. Default: your login.")


def name_of(given: str | None) -> str:
    try:
        return (given or "").strip() or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"
