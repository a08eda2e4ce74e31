"""Plain words for the codes that only the pages show."""

ISSUE_TYPES = {
    "thiếu_mã_định_danh": "No identity code",
    "thiếu_quan_hệ": "Missing relation",
    "sai_lệch_dữ_liệu": "Data mismatch",
    "count_integrity_failed": "A check or a total failed",
    "count_integrity_phantom": "Counted but absent",
    "kb_pg_sync_drift": "Index out of step",
    "apr_phantom_applied": "Approved but not applied",
    "collection_onboarding_gap": "Not watched",
    "label_missing": "No grouping",
    "hardcode_violation": "Hard-coded in code",
    "hc_finding_builtin": "Hard-coded in SQL",
    "hc_finding_sql": "Found by an SQL check",
    "hc_finding_function": "Found by a check function",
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
    "pending": "Units that could not be judged again yet",
    "stored_count_less_rows": "Stored count less live rows",
}
