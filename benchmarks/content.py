"""Verifying content: its speed beside openssl, and the memory and writes of a scan with 2M verified files."""

import hashlib
import os
import random
from functools import partial

import psycopg

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, in_turn, report, report_ratio
from stocktake.demo.cluster import private_cluster

CONFIG = "registry.docs.files = { root = 'up', column = 'path', checksum = 'sum' }"


def fill(site, count, content):
    site.sql("CREATE TABLE docs (id serial PRIMARY KEY, path text, sum text)")
    for folder in range(min(count, 1000)):
        (site.folder / f"up/{folder}").mkdir(parents=True)
    with psycopg.connect(site.url) as connection, connection.cursor().copy("COPY docs (path, sum) FROM STDIN") as copy:
        for number in range(count):
            path, data = f"{number % 1000}/{number}.bin", content(number)
            (site.folder / "up" / path).write_bytes(data)
            copy.write_row((path, hashlib.sha256(data).hexdigest()))
    site.sql("ANALYZE")
    site.rows["docs"] = count


def speed(site):
    block = random.Random(1).randbytes(500_000)
    fill(site, 4000, lambda number: b"%8d" % number + block[8:])
    site.configure(f"verify.budget = '3GB'\n{CONFIG}")
    contenders = {
        "openssl sha256": lambda: site.run("sh", "-c", "find up -type f | xargs -P2 -n500 openssl sha256"),
        "check": lambda: site.stocktake("check", {}),
    }
    from_disk = {name: partial(after_eviction, site, run) for name, run in contenders.items()}
    report_ratio("verifying 2 GB in 4,000 files on the disk", in_turn(from_disk), 1.5)
    report_ratio("verifying 2 GB in 4,000 files in the page cache", in_turn(contenders), 2)


def after_eviction(site, run):
    """A scan reads files that have not been read for `verify.every`, so few of them are cached."""
    os.sync()
    for path in site.folder.glob("up/*/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return run()


def memory_and_writes(site, count=2_000_000, changed=500):
    fill(site, count, lambda _: b"")
    site.configure(CONFIG)
    first = site.run(STOCKTAKE, "scan", "--deep")
    assert first.exit_code == 0, first.stdout + first.stderr
    report(f"first scan of {count:,} files with checksums", f"{first.seconds:.0f} s and {first.megabytes:.0f} MB")
    for number in range(changed):
        os.utime(site.folder / f"up/{number % 1000}/{number}.bin", (0, 0))
    [(before,)] = site.sql("SELECT pg_current_xact_id()::text::bigint")
    later = site.stocktake("scan", {})
    [(written,)] = site.sql(f"SELECT count(*) FROM stocktake.notes WHERE xmin::text::bigint > {before}")
    figure = f"{later.seconds:.0f} s and {later.megabytes:.0f} MB; {written:,} readings written"
    met = later.megabytes < 300 and written == changed
    report(f"a scan that reads {changed} of them", figure, f"under 300 MB, {changed} written", met)


def main():
    with private_cluster() as cluster:
        for benchmark in (speed, memory_and_writes):
            with sites.new_site(cluster) as site:
                benchmark(site)


if __name__ == "__main__":
    main()
