"""`check` on a folder, beside find, sort and comm, and at ten times the size."""

from benchmarks import sites
from benchmarks.measure import in_turn, report_ratio
from stocktake.demo.cluster import private_cluster


def main():
    with private_cluster() as cluster, sites.new_site(cluster) as small, sites.new_site(cluster) as large:
        few = sites.fill_folder(small, 200_000, 1000)
        contenders = {"find, sort and comm": lambda: sites.comm_by_hand(small, few)}
        report_ratio(
            "check, 200,000 files", in_turn(contenders | {"check": lambda: small.stocktake("check", few)}, 7), 6
        )
        many = sites.fill_folder(large, 2_000_000, 10_000)
        contenders = {"a tenth": lambda: small.stocktake("check", few), "all": lambda: large.stocktake("check", many)}
        report_ratio("check, 2,000,000 files", in_turn(contenders, 3), 12, most_megabytes=300)


if __name__ == "__main__":
    main()
