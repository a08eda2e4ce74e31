"""`check` on tables with a birth table, beside the same counts and anti-joins in psql.

`python -m benchmarks.rows WORDS` runs only the cases whose names hold WORDS.
"""

import sys
import time
from dataclasses import replace
from typing import NamedTuple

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
# With an index on the code alone, one anti-join for all tables is the best that can be written by hand.
BY_CODE = sites.Shape(collection=True, one_anti_join=True)
AMONG_OTHERS = replace(BY_CODE, other_births=663_400)
MILLION, TEN_MILLION = sites.table_sizes(1_000_000), sites.table_sizes(10_000_000)
SMALL_TABLES = {f"t{number}": 2000 for number in range(170)}

SYNTHETIC_AND_ALIVE = "synthetic = '{table}::{id}', alive = 'id > 0', "
# Leaves the birth table with no index on its codes, in no order, and with the statistics of a sliver of it.
SPOIL = """
    CREATE TABLE shuffled (LIKE births) WITH (autovacuum_enabled = off);
    INSERT INTO shuffled SELECT * FROM births WHERE collection = 'other' LIMIT 1000; ANALYZE shuffled;
    INSERT INTO shuffled SELECT * FROM (TABLE births EXCEPT TABLE shuffled) rest ORDER BY hashint8(id);
    DROP TABLE births; ALTER TABLE shuffled RENAME TO births"""


class Case(NamedTuple):
    sizes: dict
    shape: sites.Shape
    most: float  # the highest ratio to psql that meets the target
    options: str = ""  # more for [births]
    afterwards: str = ""  # SQL to run on the filled site


CASES = {
    "1M rows": Case(MILLION, sites.PLAIN, 2.0),
    "1M rows with collection": Case(MILLION, BY_COLLECTION, 2.0),
    "1M rows with collection, indexed on the code": Case(MILLION, BY_CODE, 2.0),
    "1M rows with collection and UUID keys": Case(MILLION, replace(BY_COLLECTION, uuid_keys=True), 2.5),
    "1M wide rows with collection": Case(MILLION, replace(BY_COLLECTION, wide_rows=True), 2.0),
    "170 small tables with collection": Case(SMALL_TABLES, AMONG_OTHERS, 4.0),
    "170 small tables with synthetic and alive": Case(SMALL_TABLES, AMONG_OTHERS, 4.0, options=SYNTHETIC_AND_ALIVE),
    "170 small tables, no index and stale statistics": Case(SMALL_TABLES, AMONG_OTHERS, 4.0, afterwards=SPOIL),
    "10M rows": Case(TEN_MILLION, sites.PLAIN, 1.4),
    "10M rows with collection": Case(TEN_MILLION, BY_COLLECTION, 1.4),
}


def compare(cluster, case):
    sizes, shape, most, options, afterwards = CASES[case]
    with sites.new_site(cluster) as site:
        expected = sites.fill_tables(site, sizes, shape=shape)
        site.configure((site.folder / "stocktake.toml").read_text().replace("births = { ", "births = { " + options))
        if afterwards:
            site.sql(afterwards)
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
