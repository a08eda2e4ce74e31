"""How many passes over a site's rows it takes to apply a quarantine, for a large plan and for the largest."""

import json
import time

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from stocktake.demo.cluster import private_cluster

ROWS = 10_000
SIZES = (50_000, 250_000)


def rows_read(site):
    time.sleep(1.5)  # statistics arrive when a session ends
    return site.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'docs'")[0][0]


def apply(site, strays):
    """The worker's passes, with those of its scan afterwards, and its run."""
    sites.fill_folder(site, ROWS + strays, 0)
    site.sql(f"DELETE FROM docs WHERE id >= {ROWS}")
    site.rows["docs"] = ROWS
    site.configure("registry.docs.files = { root = 'uploads', column = 'path', grace = '0s' }")
    site.stocktake("scan", {"stray_file:docs": strays})
    site.sql("DELETE FROM stocktake.procrastinate_jobs")  # the workflow would make the same plan again
    words = ("stray_file:docs", "--action", "quarantine", "--match", "**", "--by", "benchmark", "--format", "json")
    plan = json.loads(site.run(STOCKTAKE, "plans", "propose", *words).stdout)["id"]
    site.run(STOCKTAKE, "plans", "approve", plan, "--by", "benchmark", "--allow-large")
    before, done = rows_read(site), site.run(STOCKTAKE, "worker", "--drain")
    assert site.sql("SELECT count(*) FROM stocktake.plan_units WHERE state = 'done'") == [(strays,)], done.stderr
    return round((rows_read(site) - before) / ROWS), done


def main():
    passes = []
    with private_cluster() as cluster:
        for strays in SIZES:
            with sites.new_site(cluster) as site:
                count, done = apply(site, strays)
            passes.append(count)
            figure = f"{count} passes, {done.seconds:.0f} s and {done.megabytes:.0f} MB"
            report(f"a quarantine of {strays:,} files", figure, "as many as for the smaller plan", count <= passes[0])


if __name__ == "__main__":
    main()
