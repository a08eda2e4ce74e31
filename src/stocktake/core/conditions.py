"""The table of conditions, which says what each mismatch is called, how severe it is and what to do; and the events."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["info", "warning", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "high", "critical")

ISSUE_SOURCE = "registries-pivot-count-integrity"

# Existing issue stores use these spellings.
_NO_IDENTITY = "thiếu_mã_định_danh"
_NO_RELATION = "thiếu_quan_hệ"
_DATA_SKEW = "sai_lệch_dữ_liệu"
# Sites that already have an outbox often emit these too, with payloads of their own.
SHARED_EVENT_TYPES = {
    "issue_opened": "An issue was opened or reopened",
    "issue_resolved": "A full check no longer finds an issue",
    "issue_archived": "A person archived an issue",
}
OWN_EVENT_TYPES = {
    "count_integrity.changed": "An open issue has other units",
    "count_integrity.escalated": "An issue stayed open past escalate_after",
    "label.classify": "A long list needs a grouping dimension",
    "pin.created": "A registry was pinned",
    "pin.removed": "A registry was unpinned",
}
EVENT_TYPES = SHARED_EVENT_TYPES | OWN_EVENT_TYPES

# The column that marks Stocktake's rows in an adopted outbox. It repeats the row's event type.
OUTBOX_MARKER = "stocktake_type"


@dataclass(frozen=True)
class Condition:
    name: str
    title: str
    issue_type: str
    next_action: str
    escalates_to: Severity | None = None
    severity: Severity = "warning"
    issue_class: str = "data_fault"
    is_mismatch: bool = True  # False where the finding says only that something was not checked
    needs_ratifying: bool = False
    amount: tuple[str, str] = field(kw_only=True)  # what follows a count of one, and of more: "33 files are missing"
    repair: str | None = None  # the action that `next_action` speaks of

    def flag(self, ratified: Collection[str]) -> str:
        return f"{self.name}(unconfirmed)" if self.needs_ratifying and self.name not in ratified else self.name


# The order is that of urgency: a registry's next action is that of its first condition here.
_TABLE = (
    Condition(
        "unverifiable",
        "Could not be checked",
        "count_integrity_failed",
        "Mend what the message names, then run `stocktake scan`.",
        "critical",
        issue_class="infra_fault",
        is_mismatch=False,
        amount=("source could not be checked", "sources could not be checked"),
    ),
    Condition(
        "missing_table",
        "Table is missing",
        "count_integrity_phantom",
        "Restore the table, or remove the registry that names it.",
        "critical",
        issue_class="sync_fault",
        amount=("table is missing", "tables are missing"),
    ),
    Condition(
        "phantom",
        "Missing",
        "count_integrity_phantom",
        "Restore what is missing from a backup, or correct the records if it was removed on purpose.",
        "critical",
        issue_class="sync_fault",
        needs_ratifying=True,
        amount=("file is missing", "files are missing"),
    ),
    Condition(
        "corrupt_file",
        "Damaged file",
        _DATA_SKEW,
        "Restore the files from a backup, or correct the checksums if the files were changed on purpose.",
        "critical",
        amount=("file is damaged", "files are damaged"),
        repair="restore",
    ),
    Condition(
        "missing_birth",
        "No birth record",
        _NO_IDENTITY,
        "Register the rows in the birth table.",
        "high",
        amount=("row has no birth record", "rows have no birth record"),
        repair="register",
    ),
    Condition(
        "stray_file",
        "Stray file",
        _NO_IDENTITY,
        "Give each file a row, quarantine it, or add it to `ignore`.",
        "high",
        amount=("file is stray", "files are stray"),
        repair="quarantine",
    ),
    Condition(
        "missing_relation",
        "Broken relation",
        _NO_RELATION,
        "Point each row at a target that exists, or restore the target.",
        "high",
        amount=("row points at something that is gone", "rows point at something that is gone"),
    ),
    Condition(
        "file_mismatch",
        "File differs from its row",
        _DATA_SKEW,
        "Correct the row's path or size, or restore the original file.",
        amount=("file differs from its row", "files differ from their rows"),
    ),
    Condition(
        "broken_link",
        "Broken link in content",
        _NO_RELATION,
        "Restore what is linked to, or edit the link.",
        "high",
        amount=("row has a broken link", "rows have a broken link"),
    ),
    Condition(
        "stranded_birth",
        "Birth record without a row",
        "count_integrity_phantom",
        "Restore the rows, or retire their birth records.",
        "critical",
        issue_class="sync_fault",
        amount=("birth record has no row", "birth records have no row"),
    ),
    Condition(
        "reported_orphans",
        "Orphans that the site reports",
        _NO_RELATION,
        "Mend the orphans that the site's own scanners count, and have those scanners count again.",
        "high",
        amount=("orphan is reported by the site", "orphans are reported by the site"),
    ),
    Condition(
        "mis_stabled",
        "Born in another table",
        _DATA_SKEW,
        "Correct the birth record, or move the row to the table that it names.",
        needs_ratifying=True,
        amount=("row was born in another table", "rows were born in another table"),
    ),
    Condition(
        "rollup_mismatch",
        "Total does not add up",
        "count_integrity_failed",
        "Recount: set the stored total to the sum of its children.",
        "critical",
        issue_class="sync_fault",
        amount=("total does not add up", "totals do not add up"),
        repair="recount",
    ),
    Condition(
        "drift",
        "Stored count is out of date",
        _DATA_SKEW,
        "Recount: set the stored counts to the live figures.",
        issue_class="sync_fault",
        amount=("stored count is out of date", "stored counts are out of date"),
        repair="recount",
    ),
    Condition(
        "counter_drift",
        "Counter column is wrong",
        _DATA_SKEW,
        "Recount: set each counter to the rows that it counts.",
        issue_class="sync_fault",
        amount=("row has a wrong counter", "rows have a wrong counter"),
        repair="recount",
    ),
    Condition(
        "ghost",
        "Indexed without a row",
        "kb_pg_sync_drift",
        "Delete these points from the index.",
        issue_class="sync_fault",
        amount=("deleted or withdrawn row is still indexed", "deleted or withdrawn rows are still indexed"),
        repair="delete_points",
    ),
    Condition(
        "unindexed",
        "Not indexed",
        "kb_pg_sync_drift",
        "Index these rows.",
        issue_class="sync_fault",
        amount=("row is not indexed", "rows are not indexed"),
    ),
    Condition(
        "stale_index",
        "Index is out of date",
        "kb_pg_sync_drift",
        "Index these rows again.",
        issue_class="sync_fault",
        amount=("row is out of date in its index", "rows are out of date in their index"),
    ),
    Condition(
        "phantom_approval",
        "Approved but not applied",
        "apr_phantom_applied",
        "Apply the change again, or correct the approval's status.",
        severity="info",
        amount=("approved change did not take effect", "approved changes did not take effect"),
    ),
    Condition(
        "unregistered",
        "Table is not registered",
        "collection_onboarding_gap",
        "Add a registry for the table, or list it in `coverage.ignore`.",
        "critical",
        amount=("table is not registered", "tables are not registered"),
    ),
    Condition(
        "unwatched_column",
        "Column names files that no rule reads",
        "collection_onboarding_gap",
        "Add a file rule for the column.",
        amount=("file is named by a column that no rule reads", "files are named by a column that no rule reads"),
    ),
    Condition(
        "unmonitored",
        "Nothing checks this registry",
        "collection_onboarding_gap",
        "Give the registry a `table`, `children` or `files` in stocktake.toml.",
        "critical",
        is_mismatch=False,
        amount=("registry or folder is not checked", "registries or folders are not checked"),
    ),
    Condition(
        "untyped_issues",
        "Issues without a type",
        _DATA_SKEW,
        "Give these issues an issue_type.",
        amount=("issue has no type", "issues have no type"),
    ),
    Condition(
        "unused_row",
        "Row that nothing uses",
        _NO_RELATION,
        "Remove the rows that no code uses either.",
        severity="info",
        amount=("row is not used", "rows are not used"),
    ),
    Condition(
        "label_missing",
        "Long list without groups",
        "label_missing",
        "Set `group_by` on the registry, or approve the suggested label.",
        issue_class="render_fault",
        amount=("long list has no groups", "long lists have no groups"),
    ),
    Condition(
        "hardcode",
        "Hard-coded catalog data",
        "hardcode_violation",
        "Read these values from the catalog, or waive the line with a reason.",
        "critical",
        issue_class="render_fault",
        amount=("line of code has hard-coded catalog data", "lines of code have hard-coded catalog data"),
    ),
    Condition(
        "database_hardcode",
        "Hard-coded catalog data in SQL",
        "hc_finding_builtin",
        "Rewrite these views and functions to read from the catalog.",
        "critical",
        issue_class="render_fault",
        amount=("view or function has hard-coded catalog data", "views or functions have hard-coded catalog data"),
    ),
    Condition(
        "sql_check",
        "SQL check returned rows",
        "hc_finding_sql",
        "Correct the rows that it found.",
        "critical",
        amount=("item fails an SQL check", "items fail an SQL check"),
    ),
    Condition(
        "function_check",
        "Check function returned rows",
        "hc_finding_function",
        "Correct the rows that it found.",
        "critical",
        amount=("item fails a check function", "items fail a check function"),
    ),
)

CONDITIONS = {condition.name: condition for condition in _TABLE}
URGENCY = {name: rank for rank, name in enumerate(CONDITIONS)}


def with_command(advice: str, coalesce_key: str, action: str | None) -> str:
    """The advice, followed by the command that makes a plan for it."""
    if action is None:
        return advice
    command = f"stocktake plans propose {shlex.quote(coalesce_key)} --action {action} --by NAME"
    return f"{advice} For a plan, run `{command}`."
