"""`check` on a folder: beside find, sort and comm, under templates and wildcards, and at ten times the size."""

from benchmarks import sites
from benchmarks.measure import in_turn, report, report_ratio
from stocktake.demo.cluster import private_cluster

COLUMN = "column = 'path'"
# Each of these names the same files as the column.
TEMPLATE = "template = '{hash[0:2]}/{hash}.jpg'"
ALTERNATIVES = "template = ['old/{hash}.jpg', '{hash[0:2]}/{hash}.jpg']"
WILDCARD = "template = '*/{hash}.jpg'"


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
        by_template = {"a template": lambda: check(small, TEMPLATE, few)}
        report_ratio(f"check, {files:,} files, a template", in_turn(by_column | by_template), 1.25)
        choices = {
            "two alternatives": lambda: check(small, ALTERNATIVES, few),
            "a wildcard": lambda: check(small, WILDCARD, few),
        }
        for name, (seconds, megabytes) in in_turn(choices, 3).items():
            report(f"check, {files:,} files, {name}", f"{seconds:.2f} s and {megabytes:.0f} MB")
        many = fill(large, 10 * files)
        for name, rule in {"a column": COLUMN, "a wildcard": WILDCARD}.items():
            sizes = {
                "a tenth": lambda rule=rule: check(small, rule, few),
                "all": lambda rule=rule: check(large, rule, many),
            }
            report_ratio(f"check, {10 * files:,} files, {name}", in_turn(sizes, 3), 12, most_megabytes=300)


if __name__ == "__main__":
    main()
