"""How time and memory grow with offending units and with registries, and what a repeat scan writes."""

from contextlib import ExitStack
from functools import partial

from benchmarks import sites
from benchmarks.measure import in_turn, report, report_ratio
from stocktake.demo.cluster import private_cluster


def first_scan(site, expected):
    site.sql("DROP SCHEMA IF EXISTS stocktake CASCADE")
    return site.stocktake("scan", expected)


def tenfold(cluster, work, fill, size):
    with ExitStack() as stack:
        small, large = (stack.enter_context(sites.new_site(cluster)) for _ in range(2))
        filled = {"a tenth": (small, fill(small, size // 10)), "all": (large, fill(large, size))}
        for command, run in {
            "check": lambda site, found: site.stocktake("check", found),
            "first scan": first_scan,
        }.items():
            contenders = {name: partial(run, *each) for name, each in filled.items()}
            report_ratio(f"{command}, {size:,} {work}", in_turn(contenders, 3), 12, most_megabytes=300)


def unborn_rows(site, count):
    return sites.fill_tables(site, {"t0": count}, unborn_every=1)


def wrong_files(site, count):
    """No row has its file, and no file has its row."""
    expected = sites.fill_folder(site, count // 2, count // 2)
    (site.folder / "uploads/.mounted").touch()  # or the folder would be taken for the wrong one
    site.configure("registry.docs.files = { root = 'uploads', column = 'path', marker = '.mounted' }")
    return expected


def registries(site, count):
    return sites.fill_tables(site, {f"t{number}": 200 for number in range(count)})


def repeat_scan(cluster):
    with sites.new_site(cluster) as site:
        expected = unborn_rows(site, 180_000)
        versions = "SELECT md5(string_agg(xmin || ctid::text, '' ORDER BY ctid)) FROM stocktake.issue_units"
        written = []
        for _ in range(2):
            site.sql("CHECKPOINT")  # the worst case: each page that is touched is logged whole
            [(start,)] = site.sql("SELECT pg_current_wal_insert_lsn()")
            site.stocktake("scan", expected)
            written.append((site.sql(f"SELECT pg_current_wal_insert_lsn() - '{start}'")[0][0], site.sql(versions)))
        (first, before), (second, after) = written
        rewritten = "no unit" if before == after else "units"
        figure = f"{second / 1000:,.0f} kB of WAL, {rewritten} rewritten; the first scan {first / 10**6:.1f} MB"
        report("repeat scan, 180,000 units", figure, "none rewritten, under 1 MB", before == after and second < 10**6)


def main():
    with private_cluster(autovacuum="off") as cluster:  # a vacuum's WAL would be counted as the scan's
        repeat_scan(cluster)
        tenfold(cluster, "rows without a birth record", unborn_rows, 1_000_000)
        tenfold(cluster, "phantoms and stray files", wrong_files, 1_000_000)
        tenfold(cluster, "registries", registries, 1000)


if __name__ == "__main__":
    main()
