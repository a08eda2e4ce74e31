"""How each step of a quarantine grows, from one size to ten times that."""

import json

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from stocktake.demo.cluster import private_cluster

SIZES = (10_000, 100_000)  # abandoned files, beside as many that rows still have
MOST_GROWTH = 10


def steps(site, strays):
    """Each step's run. Those of a worker include its scan afterwards."""

    def plans(*words):
        return site.run(STOCKTAKE, "plans", *words, "--by", "benchmark")

    def quarantine():
        site.sql("DELETE FROM stocktake.procrastinate_jobs")
        proposed = plans("propose", "stray_file:docs", "--action", "quarantine", "--format", "json")
        plan = json.loads(proposed.stdout)["id"]
        plans("approve", plan, "--allow-large")
        return plan, proposed, site.run(STOCKTAKE, "worker", "--drain")

    def require(plan, state):
        states = site.sql(f"SELECT state, count(*) FROM stocktake.plan_units WHERE plan_id = {plan} GROUP BY state")
        assert states == [(state, strays)], states

    sites.fill_folder(site, 2 * strays, 0)
    site.configure("registry.docs.files = { root = 'uploads', column = 'path', grace = '0s' }")
    site.stocktake("scan", {})
    site.sql("DELETE FROM docs WHERE id % 2 = 0")
    site.rows["docs"] = strays
    site.stocktake("scan", {"stray_file:docs": strays})

    plan, proposed, applied = quarantine()
    require(plan, "done")
    plans("undo", plan)
    undone = site.run(STOCKTAKE, "worker", "--drain")
    require(plan, "restored")
    plan, _, _ = quarantine()
    purged = plans("purge", "--older-than", "0s", "--yes")
    require(plan, "purged")
    return {"proposing": proposed, "applying": applied, "undoing": undone, "purging": purged}


def main():
    results = []
    with private_cluster() as cluster:
        for strays in SIZES:
            with sites.new_site(cluster) as site:
                results.append(steps(site, strays))
    small, large = results
    for step, run in large.items():
        growth = run.seconds / small[step].seconds
        figure = f"{run.seconds:.1f} s and {run.megabytes:.0f} MB; {growth:.1f}x the time for {SIZES[0]:,}"
        report(f"{step} a quarantine of {SIZES[1]:,} files", figure, f"at most {MOST_GROWTH}x", growth <= MOST_GROWTH)


if __name__ == "__main__":
    main()
