"""Plain words for what the store keeps as codes."""

from stocktake.conditions import CONDITIONS

FIGURES = {
    "counted": "What the records say there is",
    "actual": "What is really there",
    "orphan": "There, but not properly on record",
    "phantom": "On record, but not there",
    "gap": "Counted less actual",
}
FLAGS = {name: condition.title for name, condition in CONDITIONS.items()} | {
    "not_rechecked": "The last scan did not check one of its issues",
    "partly_checked": "A part could not be checked",
    "never_scanned": "No scan has reached it yet",
    "stale": "Its last scan is too old to rely on",
}
ISSUE_TYPES = {
    "thiếu_mã_định_danh": "No identity code",
    "thiếu_quan_hệ": "Missing relation",
    "sai_lệch_dữ_liệu": "Data mismatch",
}
EVENTS = {
    "issue_opened": "Opened",
    "issue_resolved": "Resolved",
    "issue_archived": "Archived",
    "count_integrity.changed": "Units changed",
    "count_integrity.escalated": "Escalated",
    "label.classify": "Grouping requested",
    "pin.created": "Pinned",
    "pin.removed": "Unpinned",
}
ACTIONS = {
    "register": "Register",
    "recount": "Recount",
    "onboard": "Add to the catalog",
    "label": "Adopt a grouping",
    "quarantine": "Quarantine the files",
    "delete_points": "Delete the points",
}
DIMENSIONS = {"composition_level": "Composition level", "species": "Species"}
MODELS = {
    "A": "Its rows are the things counted",
    "B": "Each row stands for a file",
    "rollup": "The sum of its children",
}
EVIDENCE = {
    "gap_parts": "The gap is made of",
    "last_scan_date": "The catalog's last scan date",
    "pending_files": "Files too new to judge",
    "pending_rows": "Rows too new to judge",
    "stored_count_less_rows": "Stored count less live rows",
}


def reason(text: str) -> str:
    """A reason from `fn_count_integrity_check()`, with its flags spelled out."""
    return ", ".join(FLAGS.get(part, part) for part in text.split(", "))
