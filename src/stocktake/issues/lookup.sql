-- name: findings
SELECT id AS finding_id, coalesce_key, issue_key, condition, entity_type, scope AS entity_code, registry_code, summary,
       next_action, unit_count AS count, units_kept, evidence, holds, rechecked, archived_count, archived_until,
       urgency, digest
FROM {schema}.findings;

-- name: finding
{findings} WHERE id = %(id)s;

-- name: own
SELECT i.id, f.id AS finding_id, f.coalesce_key, f.issue_key, f.condition, i.issue_type::text, f.severity,
       lower(i.status::text) AS status, f.entity_type, f.scope AS entity_code, f.registry_code, f.summary,
       f.next_action, f.unit_count AS count, f.units_kept, f.evidence, f.holds, f.rechecked, f.archived_count,
       f.archived_until, f.urgency, f.digest,
       i.occurrence_count, i.reopen_count, i.first_seen_at::timestamptz, i.last_seen_at::timestamptz
FROM {schema}.findings f JOIN {issues} i ON i.source = {source} AND i.coalesce_key = f.issue_key;

-- name: list
SELECT * FROM ({own}) issue WHERE %(status)s::text IS NULL OR status = %(status)s
ORDER BY array_position(ARRAY['critical', 'high', 'warning', 'info'], severity), urgency, coalesce_key;

-- name: find
SELECT * FROM ({own}) issue WHERE %(name)s IN (coalesce_key, issue_key, id::text);

-- name: unfiled
SELECT unfiled FROM {schema}.findings WHERE coalesce_key = %(name)s AND holds;

-- name: keys_in_a_digest
SELECT DISTINCT coalesce_key FROM {schema}.procrastinate_jobs j
JOIN {schema}.digest_items item ON item.scan_id = (j.args ->> 'scan_id')::bigint
WHERE j.id = %(job)s AND j.task_name = 'digest' ORDER BY 1;
