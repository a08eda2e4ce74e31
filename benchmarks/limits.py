"""Goes past each stated limit, under a cap on memory and on processor time."""

import json
import os
import re
import subprocess
import sys
import time
from http.client import HTTPConnection

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from stocktake.core.config.load import MAX_BYTES
from stocktake.core.units import MAX_UNITS
from stocktake.demo.cluster import private_cluster

_CAP_MB, _CAP_SECONDS = 512, 60
_CAPPED = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({_CAP_MB} * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({_CAP_SECONDS},) * 2)
os.execv(sys.argv[1], sys.argv[1:])
"""


def attempt(site, work, command, exit_code, says):
    done = site.run(sys.executable, "-c", _CAPPED, STOCKTAKE, *command.split())
    met = done.exit_code == exit_code and says in done.stdout + done.stderr
    figure = f"exit {done.exit_code} in {done.seconds:.1f} s and {done.megabytes:.0f} MB"
    report(work, figure, f"says {says!r} within {_CAP_MB} MB and {_CAP_SECONDS} s", met)
    return done


def attempt_a_huge_request(site):
    command = [sys.executable, "-c", _CAPPED, STOCKTAKE, "serve", "--port", "0"]
    environment = os.environ | {"STOCKTAKE_DATABASE_URL": site.url, "STOCKTAKE_STORE_URL": site.url}
    with subprocess.Popen(command, cwd=site.folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127.0.0.1:(\d+)", server.stdout.readline())[1])
            connection, start = HTTPConnection("127.0.0.1", port, timeout=_CAP_SECONDS), time.perf_counter()
            connection.request("POST", "/api/plans/1/approve", b"{" * 10_000, {"Content-Length": str(10**10)})
            status = connection.getresponse().status
        finally:
            server.terminate()
    report("a request of 10 GB", f"{status} in {time.perf_counter() - start:.2f} s", "413", status == 413)


def main():
    with private_cluster() as cluster, sites.new_site(cluster) as site:
        rows = 5 * MAX_UNITS
        sites.fill_tables(site, {"t0": rows}, unborn_every=1)
        done = attempt(site, f"scan, {rows:,} offending units", "scan --format json", 1, '"units_cut": true')
        assert json.loads(done.stdout)["findings"][0]["count"] == rows
        attempt(site, "export of that issue", "issues show missing_birth:t0 --format csv", 0, "The list is cut")

        with (site.folder / "stocktake.toml").open("w") as file:
            file.truncate(10**10)
        attempt(site, "a configuration of 10 GB", "check", 2, "larger than the limit")
        site.sql("CREATE TABLE one ()")
        section = "[registry.r{:06}]\ntable = 'one'\n" + "#" * 700 + "\n"
        site.configure("".join(map(section.format, range(MAX_BYTES // len(section.format(0))))))
        attempt(site, "a configuration just below the limit, with 5,700 registries", "check", 0, "No findings")

        site.sql("CREATE TABLE catalog AS SELECT 'CAT-001' code, 'one' source_location")
        site.configure("catalog.table = 'catalog'\nhardcode.paths = ['web']")
        (site.folder / "web").mkdir()
        with (site.folder / "web/huge.js").open("w") as file:
            file.writelines("rows.push({ record_count: 309 })\n" * 30_000 for _ in range(1000))
        attempt(site, "a source file of 1 GB", "check", 3, "huge.js")

        attempt_a_huge_request(site)


if __name__ == "__main__":
    main()
