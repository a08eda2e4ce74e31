"""Whether proposing, applying and undoing a restore grow no faster than its files. Half of a site's files are bad."""

import json
import sys

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from stocktake.demo.cluster import private_cluster

CONFIG = "registry.docs.files = { root = 'up', column = 'path', size = 'bytes', checksum = 'sum', grace = '0s' }"


def restore(site, files):
    """The seconds of each step. The backup has the files under other names."""
    site.sql(f"""CREATE TABLE docs AS SELECT n AS id, n || '.txt' AS path, length(n::text) AS bytes, md5(n::text) AS sum
                 FROM generate_series(1, {2 * files}) n; ALTER TABLE docs ADD PRIMARY KEY (id)""")
    for folder in ("up", "backup"):
        (site.folder / folder).mkdir()
    for number in range(1, 2 * files + 1):
        (site.folder / f"up/{number}.txt").write_text(str(number) if number % 2 else "")
        (site.folder / f"backup/copy of {number}").write_text(str(number))
    site.rows["docs"] = 2 * files
    site.configure(CONFIG)
    site.stocktake("scan", {"file_mismatch:docs": files})

    words = ("file_mismatch:docs", "--action", "restore", "--from", "backup", "--by", "benchmark", "--format", "json")
    proposal = site.run(STOCKTAKE, "plans", "propose", *words)
    plan, seconds = json.loads(proposal.stdout)["id"], {"proposing": proposal.seconds}
    for step, decision, state in (("applying", "approve --allow-large", "done"), ("undoing", "undo", "restored")):
        site.run(STOCKTAKE, "plans", *decision.split(), plan, "--by", "benchmark")
        done = site.run(STOCKTAKE, "worker", "--drain")
        assert site.sql(f"SELECT count(*) FROM stocktake.plan_units WHERE state = '{state}'") == [(files,)], done.stderr
        seconds[step] = done.seconds
    return seconds


def main(files=2000):
    files = int(files)
    with private_cluster() as cluster, sites.new_site(cluster) as small, sites.new_site(cluster) as large:
        few, many = restore(small, files), restore(large, 10 * files)
    for step in few:
        figure = f"{few[step]:.1f} s for {files:,} files, and {many[step]:.1f} s for ten times as many"
        report(f"{step} a restore", figure, "at most 10x", many[step] <= 10 * few[step])


if __name__ == "__main__":
    main(*sys.argv[1:])
