"""`tokens create`, `list` and `revoke`."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stocktake.cli import output
from stocktake.cli.options import ConfigFile, Format, Formatted, create_store_if_absent, store_transaction
from stocktake.cli.streams import output_failure
from stocktake.errors import Refused


class _Discreet(TyperGroup):
    """Usage errors quote their argument, which here may be a pasted token."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if hasattr(error, "message"):  # Typer does not export the class of its usage errors
                error.message = re.sub(r"stk_\w+", "stk_…", error.message)
            raise


app = typer.Typer(cls=_Discreet, help="Create, list and revoke the tokens of the web surface.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="Whose token it is. The audit log shows this name.")]


class Role(StrEnum):
    viewer = "viewer"
    approver = "approver"


@app.command()
def create(
    name: Name,
    role: Annotated[Role, typer.Option(help="A viewer reads. An approver also decides.")] = Role.viewer,
    config_file: ConfigFile = None,
    form: Formatted = Format.text,
) -> None:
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
        typer.echo(f"This is the {role} token of {tokens.tidy_name(name)}. It cannot be shown again.", err=True)


@app.command("list")
def list_(config_file: ConfigFile = None, form: Formatted = Format.text) -> None:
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


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Whose token it is, or the token itself.")],
    config_file: ConfigFile = None,
    form: Formatted = Format.text,
) -> None:
    """End a token, and every browser session that was opened with it."""
    from stocktake.web import tokens

    with store_transaction(config_file) as transaction:
        revoked = tokens.revoke_token(transaction, name)
    output.print_json(revoked) if form is Format.json else output.say(f"Revoked the token of {revoked.name}.")
