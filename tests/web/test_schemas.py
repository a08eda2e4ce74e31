"""The API's schemas are derived from records, so a new field of a record would be served without anyone deciding."""

import pytest

from stocktake.web.api import schemas

# Name a new field here if everyone who may read the API may see it, and otherwise in its schema's `without`.
SERVED = {
    "Check": "code reason",
    "Flag": """
        archived coalesce_key condition count flag next_action rechecked registry_code scope severity summary title
        unfiled
    """,
    "Registry": """
        actual code composition_level cost counted details every flags gap is_stale model name next_action orphan
        parent_code phantom pinned scanned_at species verification_status warning_flags
    """,
    "Day": "actual counted gap orphan phantom until worst",
    "Total": "actual counted gap orphan phantom phantom_status registries unmeasured value",
    "Scan": "complete covered_everything finished_at started_at",
    "Content": "all_bytes all_files bytes bytes_read files files_read oldest_reading share",
    "Issue": """
        archived_until coalesce_key condition count entity_code entity_type first_seen_at id issue_type last_seen_at
        next_action occurrence_count read_only rechecked registry_code reopen_count severity source state status
        summary title units_kept
    """,
    "TimelineEntry": "actor at count event_type highest_count note severity since times",
    "Pin": "code id pinned_at removed_at",
    "Plan": """
        action allow_large asked_for bytes coalesce_key condition count decided_at decided_by description
        effect_due_at entity_code entity_type finished_at id is_large is_partly_undone job_trouble large_reasons
        left_out match outcome preview proposed_at proposed_by registry_code removes scope_size status unconfirmed
        undo_by undoable unmendable
    """,
    "Job": """
        attempts coalesce_key created_at event_id failed_at id last_error plan_id retry_at state status subject
        subscriber task
    """,
    "PlanUnit": "change meaning note planned_change position state unit",
    "Event": "actor coalesce_key count created_at deliveries event_type id note ref_id ref_table severity",
}


@pytest.mark.parametrize("name", SERVED)
def test_a_schema_serves_only_the_fields_that_were_agreed_on(name):
    assert sorted(getattr(schemas, name).model_fields) == SERVED[name].split()
