"""`serve`."""

from pathlib import Path

import click

from stocktake.cli.options import config_option, configuration


@click.command
@config_option
@click.option("--port", type=click.IntRange(0, 65535), default=8470, metavar="N", help="0 takes any free port.")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Off loopback, every request needs a token."
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A name by which people or a proxy reach it. Repeatable. Every request then needs a token.",
)
def serve(config_file: Path | None, port: int, host: str, allow_host: tuple[str, ...]) -> None:
    """Serve the status pages, the JSON API and /metrics."""
    from stocktake.web import server

    def announce(url: str) -> None:
        print(f"Stocktake is at {url} (Ctrl-C stops it).", flush=True)

    config = configuration(config_file, required=False)
    server.serve(config, host, port, announce, allowed_hosts=allow_host)
