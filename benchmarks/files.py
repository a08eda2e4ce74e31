"""`check` on a folder: beside find, sort and comm, under templates and wildcards, and at ten times the size."""

from benchmarks import sites
from benchmarks.measure import in_turn, report_ratio
from stocktake.demo.cluster import private_cluster

COLUMN = "column = 'path'"
# Each rule names the same files as the column, with the most that it may cost beside it.
SHAPES = {
    "a template": ("template = '{hash[0:2]}/{hash}.jpg'", 1.25),
    "two alternatives": ("template = ['old/{hash}.jpg', '{hash[0:2]}/{hash}.jpg']", 2.5),
    "a wildcard": ("template = '*/{hash}.jpg'", 4),
}


def check(site, rule, expected):
    site.configure(f"registry.docs.files = {{ root = 'uploads', {rule} }}")
    return site.stocktake("check", expected)


def fill(site, files):
    expected = sites.fill_folder(site, files, files // 200)
    site.sql("ALTER TABLE docs ADD hash text GENERATED ALWAYS AS (md5(id::text)) STORED")
    site.sql("VACUUM (FREEZE, ANALYZE)")
    return expected


def main(files=200_000):
    with private_cluster() as cluster, sites.new_site(cluster) as small, sites.new_site(cluster) as large:
        few = fill(small, files)
        by_column = {"a column": lambda: check(small, COLUMN, few)}
        by_hand = {"find, sort and comm": lambda: sites.comm_by_hand(small, few)}
        report_ratio(f"check, {files:,} files", in_turn(by_hand | by_column, 7), 6)
        for name, (rule, most) in SHAPES.items():
            shape = {name: lambda rule=rule: check(small, rule, few)}
            report_ratio(f"check, {files:,} files, {name}", in_turn(by_column | shape, 3), most)
        many = fill(large, 10 * files)
        for name, rule in {"a column": COLUMN, "a wildcard": SHAPES["a wildcard"][0]}.items():
            sizes = {
                "a tenth": lambda rule=rule: check(small, rule, few),
                "all": lambda rule=rule: check(large, rule, many),
            }
            report_ratio(f"check, {10 * files:,} files, {name}", in_turn(sizes, 3), 12, most_megabytes=300)


if __name__ == "__main__":
    main()
