"""`check` on a site with one small table, which is nearly all start-up, beside importing the database driver."""

import sys

from benchmarks import sites
from benchmarks.measure import in_turn, report
from stocktake.demo.cluster import private_cluster

_ONLY_THE_DRIVER = "import gc, os; gc.disable(); import psycopg_pool; os._exit(0)"


def main():
    with private_cluster() as cluster, sites.new_site(cluster) as site:
        sites.fill_folder(site, 100, 0)

        def check(config):
            site.configure(config)
            return site.stocktake("check", {})

        contenders = {
            "importing psycopg": lambda: site.run(sys.executable, "-c", _ONLY_THE_DRIVER),
            "check, one table": lambda: check("[registry.docs]"),
            "check, one table with 100 files": lambda: check(
                "registry.docs.files = { root = 'uploads', column = 'path' }"
            ),
        }
        for name, (seconds, megabytes) in in_turn(contenders, 15).items():
            report(name, f"{seconds:.3f} s and {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
