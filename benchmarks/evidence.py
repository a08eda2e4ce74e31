"""What it costs to remember which row had which file: a scan beside `check`, which remembers nothing."""

import hashlib
import os

from benchmarks import sites
from benchmarks.measure import in_turn, report, report_ratio
from stocktake.demo.cluster import private_cluster


def replace_files(site, first, count):
    """Each of these rows gets a new file, and the old one is left behind."""
    for number in range(first, first + count):
        path = site.folder / "uploads/00" / f"{hashlib.md5(b'new %d' % number).hexdigest()}.jpg"
        path.touch()
        os.utime(path, (1e9, 1e9))
    site.sql(
        f"UPDATE docs SET path = '00/' || md5('new ' || id) || '.jpg' WHERE id >= {first} AND id < {first + count}"
    )
    site.sql("VACUUM")  # or the scan's reads would tidy the table, and that would count as its writing


def main(files=2_000_000, changed=500, rounds=3):
    with private_cluster(autovacuum="off") as cluster, sites.new_site(cluster) as site:
        sites.fill_folder(site, files, 0)
        site.configure("registry.docs.files = { root = 'uploads', column = 'path', grace = '0s' }")
        first = site.stocktake("scan", {})
        [(stored,)] = site.sql("SELECT pg_total_relation_size('stocktake.evidence_pages')")
        figure = f"{first.seconds:.1f} s and {first.megabytes:.0f} MB; {stored / 10**6:.0f} MB in the store"
        report(f"first scan of {files:,} files", figure, "under 300 MB", first.megabytes < 300)

        contenders = {"check": lambda: site.stocktake("check", {}), "scan": lambda: site.stocktake("scan", {})}
        report_ratio(f"a later scan of {files:,} files", in_turn(contenders, rounds), 1.2, most_megabytes=300)

        replace_files(site, 0, changed)
        site.sql("CHECKPOINT")  # the worst case: each page that is touched is logged whole
        [(start,)] = site.sql("SELECT pg_current_wal_insert_lsn()")
        later = site.stocktake("scan", {"stray_file:docs": changed})
        [(written,)] = site.sql(f"SELECT pg_current_wal_insert_lsn() - '{start}'")
        figure = f"{later.seconds:.1f} s and {later.megabytes:.0f} MB; {written / 1000:,.0f} kB of WAL"
        met = written < 10**6 and later.megabytes < 300
        report(f"a scan after {changed} files were replaced", figure, "under 1 MB of WAL and 300 MB", met)


if __name__ == "__main__":
    main()
