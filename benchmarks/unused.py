"""`unused = true` on a million rows, beside their plain check plus one pg_dump."""

import os

from benchmarks import sites
from benchmarks.measure import in_turn, report
from stocktake.demo.cluster import private_cluster

RULE = "files = { root = 'uploads', column = 'path' }"
# Of every 20 rows, one is unused and three are embedded in a post's text. A foreign key leads to the others.
_POSTS = """
CREATE TABLE posts AS SELECT id, CASE WHEN id % 20 > 3 THEN id END AS cover,
    repeat('Some words about the picture. ', 10)
        || CASE WHEN id % 20 BETWEEN 1 AND 3 THEN '<img src="/media/' || path || '">' ELSE '' END AS body
FROM docs;
ALTER TABLE posts ADD PRIMARY KEY (id), ADD FOREIGN KEY (cover) REFERENCES docs"""


def fill(site, rows):
    sites.fill_folder(site, rows, faults=0)
    site.sql(_POSTS)
    site.sql("VACUUM (FREEZE, ANALYZE)")


def check(site, options, expected):
    site.configure(f"mentions.budget = '1GB'\n[registry.docs]\n{RULE}\n{options}")
    return site.stocktake("check", expected)


def main(rows=1_000_000):
    with private_cluster() as cluster, sites.new_site(cluster) as site:
        fill(site, rows)
        contenders = {
            "plain": lambda: check(site, "", {}),
            "pg_dump": lambda: site.run("pg_dump", "-a", "-f", os.devnull, site.url),
            "unused": lambda: check(site, "unused = true", {"unused_row:docs": rows // 20}),
        }
        (plain, _), (dump, _), (seconds, megabytes) = in_turn(contenders, 3).values()
        ratio = seconds / (plain + dump)
        report(
            f"check, {rows:,} rows with `unused`",
            f"{seconds:.2f} s and {megabytes:.0f} MB; plain check {plain:.2f} s, pg_dump -a {dump:.2f} s; {ratio:.2f}x",
            "at most 2x their sum, under 300 MB",
            met=ratio <= 2 and megabytes < 300,
        )


if __name__ == "__main__":
    main()
