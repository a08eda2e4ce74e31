"""`demo`."""

import click


@click.command
@click.option("--serve", is_flag=True, help="Show the sample site in a browser instead.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port for --serve; 0 picks a free one.")
def demo(serve: bool, port: int) -> None:
    """Run the whole job on a sample site. Its private PostgreSQL is gone afterwards."""
    import tempfile
    from pathlib import Path

    from stocktake.cli import demo_tour, output
    from stocktake.core.model import Selection
    from stocktake.demo import sample_site
    from stocktake.demo.cluster import private_cluster
    from stocktake.runs.scan import open_or_create_store, run_scan

    output.say("Starting a private PostgreSQL, and building a sample site with planted faults.", "dim")
    output.say("It is scanned once, and then a photo's row is deleted.", "dim")
    with private_cluster() as cluster, tempfile.TemporaryDirectory(prefix="stocktake-demo-") as folder:
        config = sample_site.build(Path(folder), cluster.url())
        with open_or_create_store(config, Selection()) as store:
            run_scan(store, Selection())
            sample_site.give_up_a_photo_and_an_article(config)
            if serve:
                demo_tour.serve(store, port)
            else:
                demo_tour.walk(store)
    output.say()
    output.say("The sample site is gone. For your own: set DATABASE_URL, then run `stocktake init --files DIR`.", "dim")
