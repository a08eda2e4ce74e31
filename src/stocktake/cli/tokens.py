"""`tokens create`, `list` and `revoke`."""

from enum import StrEnum
from pathlib import Path

import click

from stocktake.cli import output
from stocktake.cli.options import Format, config_option, create_store_if_absent, format_option, store_transaction
from stocktake.cli.process import output_failure
from stocktake.core.errors import Refused

group = click.Group("tokens", help="Create, list and revoke the tokens of the web surface.")


class Role(StrEnum):
    viewer = "viewer"
    approver = "approver"


@group.command
@click.argument("name", help="Whose token it is. The audit log shows this name.")
@click.option("--role", type=click.Choice(Role), default=Role.viewer, help="A viewer reads. An approver also decides.")
@config_option
@format_option
def create(name: str, role: Role, config_file: Path | None, form: Format) -> None:
    """Make a token and print it, once."""
    from stocktake.web import tokens

    create_store_if_absent(config_file)
    with store_transaction(config_file) as transaction:
        token = tokens.create_token(transaction, name, role.value)
        if form is Format.json:
            output.print_json({"name": tokens.tidy_name(name), "role": role.value, "token": token})
        else:
            print(token)
        if failure := output_failure():
            raise Refused(f"No token was made, because standard output did not take it: {failure.strerror}.")
    if form is Format.text:
        output.warn(f"This is the {role} token of {tokens.tidy_name(name)}. It cannot be shown again.")


@group.command("list")
@config_option
@format_option
def list_(config_file: Path | None, form: Format) -> None:
    """List tokens, without their secrets."""
    from stocktake.web import tokens

    with store_transaction(config_file) as transaction:
        found = tokens.list_tokens(transaction)
    if form is Format.json:
        output.print_json(found)
    elif found:
        rows = ([each.name, each.role, each.created_at, each.last_used_at, each.revoked_at] for each in found)
        output.print_table(["name", "role", "created", "last used", "revoked"], rows)
    else:
        output.say("No tokens. Make one with `stocktake tokens create NAME --role approver`.")


@group.command
@click.argument("name", help="Whose token it is, or the token itself.")
@config_option
@format_option
def revoke(name: str, config_file: Path | None, form: Format) -> None:
    """End a token and its browser sessions."""
    from stocktake.web import tokens

    with store_transaction(config_file) as transaction:
        revoked = tokens.revoke_token(transaction, name)
    output.print_json(revoked) if form is Format.json else output.say(f"Revoked the token of {revoked.name}.")
