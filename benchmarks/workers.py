"""What an idle worker costs, and how much sooner two workers finish a scan of slow roots than one.

`python -m benchmarks.workers SECONDS` makes each request for a listing take that long, in place of 8.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks import measure, sites
from stocktake.demo.cluster import private_cluster
from tests.support.loopback import serving
from tests.support.s3 import environment, listing_page
from tests.support.site import wait_until

ROOTS = 8
IDLE = "SELECT NOT EXISTS (SELECT FROM stocktake.procrastinate_jobs WHERE status <> 'succeeded')"


@contextmanager
def workers(site, count, variables):
    """Workers that have finished their first scan."""
    variables = os.environ | variables | {f"STOCKTAKE_{use}_URL": site.url for use in ("DATABASE", "STORE", "CLEANUP")}
    site.sql("DROP SCHEMA IF EXISTS stocktake CASCADE")
    site.run(measure.STOCKTAKE, "migrate")
    site.sql("INSERT INTO stocktake.schedules VALUES ('10 min', now() + '1 day')")
    command = [measure.STOCKTAKE, "worker"]
    running = [
        subprocess.Popen(command, cwd=site.folder, env=variables, stderr=subprocess.DEVNULL) for _ in range(count)
    ]
    try:
        wait_until(lambda: site.sql("SELECT count(*) FROM stocktake.procrastinate_workers") == [(count,)])
        one_round(site)
        yield
    finally:
        for process in running:
            process.terminate()
            process.wait()


def one_round(site):
    """Make a scan of everything due, and return how many seconds it took from its job being queued."""
    site.sql("DELETE FROM stocktake.scans; DELETE FROM stocktake.procrastinate_jobs")
    site.sql("UPDATE stocktake.registries SET scanned_at = NULL; UPDATE stocktake.schedules SET due_at = now()")
    wait_until(lambda: site.sql("SELECT id FROM stocktake.scans") and site.sql(IDLE) == [(True,)], 120)
    assert site.sql("SELECT bool_and(ok) FROM stocktake.fn_count_integrity_check()") == [(True,)]
    took = "SELECT max(finished_at) - (SELECT min(created_at) FROM stocktake.job_details) FROM stocktake.scans"
    return site.sql(took)[0][0].total_seconds()


def idle(cluster):
    with sites.new_site(cluster) as site:
        site.sql("CREATE EXTENSION pg_stat_statements; CREATE TABLE t ()")
        site.configure("[registry.t]")
        with workers(site, 1, {}):
            site.sql("SELECT pg_stat_statements_reset()")
            time.sleep(60)
            [(count,)] = site.sql("SELECT sum(calls) FROM pg_stat_statements")
        measure.report("idle worker", f"{count} statements a minute", "at most 170", count <= 170)


def shared_scan(cluster, delay):
    def slow_bucket(_method, path, _headers, _body):
        if "list-type=2" not in path or "quarantine" in path:
            return 403, b"<Error><Code>AccessDenied</Code></Error>"
        time.sleep(delay)
        return 200, listing_page(["a.pdf"])

    with sites.new_site(cluster) as site, serving(slow_bucket) as endpoint:
        for number in range(ROOTS):
            site.sql(
                f"CREATE TABLE t{number} (id int PRIMARY KEY, path text); INSERT INTO t{number} VALUES (1, 'a.pdf')"
            )
        rule = "registry.t{0}.files = {{ root = 's3://bucket-{0}', column = 'path' }}\n"
        site.configure("".join(map(rule.format, range(ROOTS))))
        took = {}
        for count in (1, 2):
            with workers(site, count, environment(endpoint)):
                took[count] = one_round(site)
        ratio = took[1] / took[2]
        figure = f"one worker {took[1]:.1f} s, two {took[2]:.1f} s; {ratio:.2f}x"
        measure.report(f"{ROOTS} roots, {delay:g} s for each listing", figure, "at least 1.7x", ratio >= 1.7)


def main():
    with private_cluster(shared_preload_libraries="pg_stat_statements") as cluster:
        idle(cluster)
        shared_scan(cluster, float(sys.argv[1]) if sys.argv[1:] else 8)


if __name__ == "__main__":
    main()
