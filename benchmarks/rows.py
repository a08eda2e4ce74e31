"""`check` on 30 tables and a birth table, beside the same counts and anti-joins in psql."""

import time

from benchmarks import sites
from benchmarks.measure import in_turn, report, report_ratio
from stocktake.demo.cluster import private_cluster

_BLOCKS = "SELECT blks_read + blks_hit, blks_read, temp_bytes FROM pg_stat_database WHERE datname = current_database()"


def blocks_touched(site, run):
    time.sleep(1.5)  # statistics arrive when a session ends
    [before] = site.sql(_BLOCKS)
    run()
    time.sleep(1.5)
    [after] = site.sql(_BLOCKS)
    touched, read, spilled = (end - start for start, end in zip(before, after, strict=True))
    return f"{touched:,} touched, {read:,} from outside shared buffers, {spilled / 1e6:.0f} MB of temporary files"


def compare(cluster, rows, most, rounds):
    with sites.new_site(cluster) as site:
        sizes = sites.table_sizes(rows)
        expected = sites.fill_tables(site, sizes)
        contenders = {
            "psql": lambda: sites.psql_by_hand(site, sizes, expected),
            "check": lambda: site.stocktake("check", expected),
        }
        report_ratio(f"check, {rows:,} rows", in_turn(contenders, rounds), most)
        for name, run in contenders.items():
            report(f"blocks, {rows:,} rows, {name}", blocks_touched(site, run))


def main():
    with private_cluster() as cluster:
        compare(cluster, 1_000_000, 2.0, rounds=7)
        compare(cluster, 10_000_000, 1.1, rounds=3)


if __name__ == "__main__":
    main()
