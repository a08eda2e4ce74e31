"""`check` on tables with a birth table, beside the same counts and anti-joins in psql.

`python -m benchmarks.rows WORDS` runs only the cases whose names hold WORDS.
"""

import sys
import time
from dataclasses import replace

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


BY_COLLECTION = sites.Shape(collection=True, birth_index="collection, code")
MILLION, TEN_MILLION = sites.table_sizes(1_000_000), sites.table_sizes(10_000_000)
SMALL_TABLES = {f"t{number}": 2000 for number in range(170)}
# For each case: the tables' sizes, their shape, and the highest ratio to psql that meets the target.
CASES = {
    "1M rows": (MILLION, sites.PLAIN, 2.0),
    "1M rows with collection": (MILLION, BY_COLLECTION, 2.0),
    "1M rows with collection and UUID keys": (MILLION, replace(BY_COLLECTION, uuid_keys=True), 2.0),
    "1M wide rows with collection": (MILLION, replace(BY_COLLECTION, wide_rows=True), 2.0),
    "170 small tables with collection": (
        SMALL_TABLES,
        sites.Shape(collection=True, other_births=663_400, one_anti_join=True),
        4.0,
    ),
    "10M rows": (TEN_MILLION, sites.PLAIN, 1.1),
    "10M rows with collection": (TEN_MILLION, BY_COLLECTION, 1.1),
}


def compare(cluster, case):
    sizes, shape, most = CASES[case]
    with sites.new_site(cluster) as site:
        expected = sites.fill_tables(site, sizes, shape=shape)
        contenders = {
            "psql": lambda: sites.psql_by_hand(site, sizes, expected, shape),
            "check": lambda: site.stocktake("check", expected),
        }
        report_ratio(f"check, {case}", in_turn(contenders, rounds=3 if sizes is TEN_MILLION else 7), most)
        for name, run in contenders.items():
            report(f"blocks, {case}, {name}", blocks_touched(site, run))


def main():
    with private_cluster() as cluster:
        for case in CASES:
            if " ".join(sys.argv[1:]) in case:
                compare(cluster, case)


if __name__ == "__main__":
    main()
