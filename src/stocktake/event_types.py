"""The events that Stocktake emits."""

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
