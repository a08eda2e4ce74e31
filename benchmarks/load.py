"""What a worker costs a busy site: pgbench alone and beside a worker, in turn.

Each round beside the worker holds one whole scan. A round is a tenth of the default interval, so the loss that is
measured here is that of ten times the default schedule.
"""

import os
import re
import statistics
import subprocess
import threading

import psycopg

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from benchmarks.rows import BY_COLLECTION
from stocktake.demo.cluster import private_cluster

SECONDS = int(os.environ.get("ROUND_SECONDS", "60"))
ROUNDS = int(os.environ.get("ROUNDS", "3"))
_DEFAULT_INTERVAL = 600
_BLOCKED_BY_A_SCAN = """
SELECT count(*) FROM pg_stat_activity waiter, pg_stat_activity blocker
WHERE waiter.application_name = 'pgbench' AND waiter.wait_event_type = 'Lock'
  AND blocker.application_name = 'stocktake' AND blocker.pid = ANY (pg_blocking_pids(waiter.pid))"""
_PGBENCH_REGISTRIES = """
[registry.pgbench_branches]
births = false
[registry.pgbench_accounts]
births = false
relations = [{ column = "bid", to = "pgbench_branches.bid" }]
"""


def pgbench(site):
    """Transactions a second, and how often a look (20 a second) found one of them waiting for Stocktake."""
    site.sql("VACUUM pgbench_accounts, pgbench_branches, pgbench_tellers")
    site.sql("CHECKPOINT")
    finished, blocked = threading.Event(), []

    def watch():
        with psycopg.connect(site.url, autocommit=True) as connection:
            while not finished.wait(0.05):
                blocked.append(connection.execute(_BLOCKED_BY_A_SCAN).fetchone()[0])

    watcher = threading.Thread(target=watch)
    watcher.start()
    site.sql("DELETE FROM stocktake.schedules")  # a scan is now due
    output = site.run(site.cluster.programs / "pgbench", "-c", "4", "-T", SECONDS, site.url).stdout
    finished.set()
    watcher.join()
    return float(re.search(r"tps = ([\d.]+)", output)[1]), sum(blocked)


def beside_a_worker(site):
    [(scans, started_at)] = site.sql("SELECT count(*), now() FROM stocktake.scans")
    site.sql("INSERT INTO stocktake.schedules VALUES ('10 min', now() + '1 day')")
    environment = os.environ | {"STOCKTAKE_DATABASE_URL": site.url, "STOCKTAKE_STORE_URL": site.url}
    with subprocess.Popen([STOCKTAKE, "worker"], cwd=site.folder, env=environment, stderr=subprocess.PIPE) as worker:
        try:
            worker.stderr.readline()
            result = pgbench(site)
        finally:
            worker.terminate()
    assert site.sql("SELECT count(*) FROM stocktake.scans") == [(scans + 1,)]
    [(oldest_result,)] = site.sql("SELECT min(scanned_at) FROM stocktake.registries")
    assert oldest_result > started_at, "the worker did not scan every registry"
    site.sql("DELETE FROM stocktake.schedules")
    return result


def main():
    with private_cluster(max_wal_size="8GB") as cluster, sites.new_site(cluster) as site:
        expected = sites.fill_tables(site, sites.table_sizes(1_000_000), shape=BY_COLLECTION)
        site.run(cluster.programs / "pgbench", "-i", "-s", "10", site.url)
        site.configure((site.folder / "stocktake.toml").read_text() + _PGBENCH_REGISTRIES)
        site.rows.update(pgbench_branches=10, pgbench_accounts=1_000_000)
        site.stocktake("scan", expected)
        site.run(STOCKTAKE, "worker", "--drain")
        rounds = [(pgbench(site)[0], *beside_a_worker(site)) for _ in range(ROUNDS)]
    shares = [beside / alone for alone, beside, _ in rounds]
    share, blocked = statistics.median(shares), sum(blocked for *_, blocked in rounds)
    figure = (
        f"{share:.1%} of {statistics.median(alone for alone, *_ in rounds):,.0f} transactions a second "
        f"(rounds: {', '.join(f'{each:.1%}' for each in shares)}); {blocked} blocked"
    )
    work = f"pgbench beside {_DEFAULT_INTERVAL / SECONDS:g} times the default schedule"
    report(work, figure, "at least 95%, none blocked", share >= 0.95 and not blocked)


if __name__ == "__main__":
    main()
