"""The search for mentions of 10,000 files, beside pg_dump: in mixed text, and in text that is full of hashes."""

import hashlib
import os
import time

from benchmarks import sites
from benchmarks.measure import in_turn, report_ratio
from stocktake.demo.cluster import private_cluster

FILES, MENTIONED = 10_000, 1000
# A third each of prose, HTML and JSON, with accents and with every encoding that the search takes off.
_MIXED = """
CREATE TABLE posts AS SELECT n id,
    repeat('Some words about the café, and ' || md5(n::text) || ' more. ', 16) AS summary,
    repeat('<p><a href="/media/old%20' || md5(n::text) || '.jpg?w=2&amp;h=2">More</a> on this.</p>', 12)
        || CASE WHEN n <= {mentioned} THEN '<img src="/media/2024/upload%20' || n || '.jpg">' ELSE '' END AS body,
    jsonb_build_object('blocks', repeat('<p class="lead">' || md5(n::text) || E' and so on</p>\\n', 17)) AS blocks
FROM generate_series(1, 100000) n;
ALTER TABLE posts ADD PRIMARY KEY (id); ANALYZE"""
# Here the files are named by hashes too, so that nearly every place in the text starts like one of them.
_HASHES = """
CREATE TABLE posts AS SELECT n id, repeat(md5('post' || n) || ' and some words ', 20)
    || CASE WHEN n <= {mentioned} THEN '<img src="/media/' || md5(n::text) || '.jpg">' ELSE '' END AS body
FROM generate_series(1, 300000) n;
ANALYZE"""


def measure(cluster, work, posts, name_of):
    with sites.new_site(cluster) as site:
        site.sql("CREATE TABLE docs AS SELECT 1 id, 'live.pdf' path; ALTER TABLE docs ADD PRIMARY KEY (id)")
        site.sql(posts.format(mentioned=MENTIONED))
        (site.folder / "up/2024").mkdir(parents=True)
        for name in ("live.pdf", *map(name_of, range(1, FILES + 1))):
            (site.folder / "up" / name).touch()
            os.utime(site.folder / "up" / name, (time.time() - 10**6,) * 2)
        site.rows["docs"] = 1
        site.configure("mentions.budget = '1GB'\nregistry.docs.files = { root = 'up', column = 'path' }")
        text = site.sql("SELECT sum(octet_length(posts::text)) FROM posts")[0][0]
        contenders = {
            "pg_dump -a": lambda: site.run("pg_dump", "-a", "-f", os.devnull, site.url),
            "check": lambda: site.stocktake("check", {"stray_file:docs": FILES - MENTIONED}),
        }
        report_ratio(f"mentions of {FILES:,} files in {text / 1e6:.0f} MB of {work}", in_turn(contenders, 3), 3, 300)


def main():
    with private_cluster() as cluster:
        measure(cluster, "mixed text", _MIXED, lambda number: f"2024/upload {number}.jpg")
        measure(cluster, "hashes", _HASHES, lambda number: f"{hashlib.md5(b'%d' % number).hexdigest()}.jpg")


if __name__ == "__main__":
    main()
