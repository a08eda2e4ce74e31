-- Every statement on the issue table names Stocktake's source, so no other source's row is ever touched.

-- name: finding
SELECT holds, units_kept, digest, details_digest, severity, escalated, archived_count,
       archived_until <= now() AS archive_expired, opened_at + %(escalate_after)s <= now() AS overdue
FROM {schema}.findings WHERE coalesce_key = %(coalesce_key)s;

-- name: issue
-- The row lock keeps another writer from closing the issue between this read and the update.
SELECT id::text, coalesce_key::text AS issue_key, lower(status::text) AS status, {is_anothers} AS is_anothers,
       coalesce(reopen_count, 0) = 0 AND first_seen_at + %(escalate_after)s <= now() AS overdue
FROM {issues} WHERE source = {source} AND coalesce_key IN (%(plain)s, %(marked)s)
ORDER BY coalesce_key = %(marked)s DESC FOR NO KEY UPDATE;

-- name: lock_table
SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: has_old_unit
SELECT EXISTS (
    SELECT FROM {schema}.issue_units
    WHERE finding_id = %(id)s AND (wrong_since IS NULL OR wrong_since + %(escalate_after)s <= now()));

-- name: remember
INSERT INTO {schema}.findings (
    coalesce_key, issue_key, condition, entity_type, scope, is_mismatch, urgency, holds, rechecked, summary,
    next_action, evidence, unit_count, units_kept, digest, details_digest, registry_code, severity)
VALUES (%(coalesce_key)s, %(issue_key)s, %(condition)s, %(entity_type)s, %(scope)s, %(is_mismatch)s, %(urgency)s,
        true, true, %(summary)s, %(next_action)s, %(evidence)s, %(unit_count)s, %(units_kept)s, %(digest)s,
        %(details_digest)s, %(registry_code)s, %(severity)s)
ON CONFLICT (coalesce_key) DO UPDATE SET
    issue_key = excluded.issue_key, entity_type = excluded.entity_type, urgency = excluded.urgency, holds = true,
    rechecked = true, summary = excluded.summary, next_action = excluded.next_action, evidence = excluded.evidence,
    unit_count = excluded.unit_count, units_kept = excluded.units_kept, digest = excluded.digest,
    details_digest = excluded.details_digest, registry_code = excluded.registry_code, unfiled = NULL
RETURNING id;

-- name: restart
UPDATE {schema}.findings
SET opened_at = now(), severity = %(severity)s, escalated = false, archived_count = NULL, archived_until = NULL
WHERE coalesce_key = %(coalesce_key)s;

-- name: unfiled
UPDATE {schema}.findings SET unfiled = %(reason)s WHERE coalesce_key = %(coalesce_key)s;

-- name: forget_archiving
UPDATE {schema}.findings SET archived_count = NULL, archived_until = NULL WHERE coalesce_key = %(coalesce_key)s;

-- name: seen
UPDATE {issues}
SET occurrence_count = coalesce(occurrence_count, 0) + 1, last_seen_at = now(), title = %(title)s,
    violation_hash = %(violation_hash)s, evidence_snapshot = %(evidence_snapshot)s
WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: reopen
UPDATE {issues} SET status = 'open', severity = %(word)s, reopen_count = coalesce(reopen_count, 0) + 1
WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: set_severity
WITH noted AS (
    UPDATE {schema}.findings SET severity = %(severity)s, escalated = %(escalated)s WHERE coalesce_key = %(coalesce_key)s
)
UPDATE {issues} SET severity = %(word)s WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: unsettled
-- An adopted table may hold open rows of Stocktake's from before this schema was made. They have no finding yet.
SELECT f.id, coalesce(f.coalesce_key, i.coalesce_key) AS coalesce_key, coalesce(f.issue_key, i.coalesce_key) AS issue_key,
       f.condition, f.entity_type, f.registry_code, f.severity, coalesce(f.holds, false) AS holds,
       coalesce(f.scope, substr(i.coalesce_key, strpos(i.coalesce_key, ':') + 1)) AS scope
FROM {schema}.findings f
FULL JOIN (
    SELECT coalesce_key::text FROM {issues}
    WHERE source = {source} AND status = 'open' AND coalesce_key IS NOT NULL AND NOT {is_anothers}
) i ON i.coalesce_key = f.issue_key
WHERE f.holds OR i.coalesce_key IS NOT NULL
ORDER BY f.id;

-- name: gone
UPDATE {schema}.findings
SET holds = false, rechecked = true, units_kept = 0, archived_count = NULL, archived_until = NULL, unfiled = NULL,
    resolved_at = CASE WHEN holds THEN now() ELSE resolved_at END
WHERE id = %(id)s;

-- name: resolve
UPDATE {issues} SET status = 'resolved'
WHERE source = {source} AND coalesce_key = %(issue_key)s AND status IS DISTINCT FROM 'resolved' AND NOT {is_anothers}
RETURNING id::text;

-- name: not_rechecked
UPDATE {schema}.findings SET rechecked = false WHERE id = %(id)s AND rechecked;
