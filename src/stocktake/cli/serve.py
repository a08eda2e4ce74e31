"""`serve`."""

from typing import Annotated

import typer

from stocktake.cli.options import ConfigFile, configuration


def serve(
    config_file: ConfigFile = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8470,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Off loopback, every request needs a token.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A name by which people or a proxy reach it. Repeatable. Every request then needs a token.",
        ),
    ] = None,
) -> None:
    """Serve the status pages, the JSON API and /metrics."""
    from stocktake.web import server

    def announce(url: str) -> None:
        print(f"Stocktake is at {url} (Ctrl-C stops it).", flush=True)

    config = configuration(config_file, required=False)
    server.serve(config, host, port, announce, allowed_hosts=allow_host or ())
