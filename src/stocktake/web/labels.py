"""Plain words for the codes that only the pages show."""

DIMENSIONS = {"composition_level": "Composition level", "species": "Species"}
ACTS = {"withdrew": "Withdrawn", "asked for undo": "Undo asked for"}
MODELS = {
    "A": "Its rows are the things counted",
    "B": "Each row stands for a file",
    "rollup": "The sum of its children",
}
EVIDENCE = {
    "bytes": "Size",
    "found_by_stocktake": "Found by Stocktake",
    "orphan_count": "Counted by the site",
    "rows": "Rows in the registry",
    "gap_parts": "The gap is made of",
    "last_scan_date": "The catalog's last scan date",
    "pending_files": "Files too new to judge",
    "pending_rows": "Rows too new to judge",
    "pending": "Units that could not be judged again yet",
    "stored_count_less_rows": "Stored count less live rows",
}
NOT_WORTH_TELLING = [("derived_files", 0), ("ignored_files", 0), ("pending_files", 0), ("pending_rows", 0)]
