-- name: flags
SELECT coalesce_key, flag, condition, severity, scope, registry_code, unit_count AS count, units_kept > 0 AS names_units, summary,
       next_action, rechecked, archived_count IS NOT NULL AS archived, unfiled
FROM {schema}.flagged_findings ORDER BY urgency, scope;

-- name: registries
SELECT * FROM {schema}.registry_status
ORDER BY pinned DESC, array_position(ARRAY['failed', 'unverified', 'stale'], verification_status), code;

-- name: pivot
SELECT * FROM {schema}.registry_pivot ORDER BY value;

-- name: custom_checks_run
SELECT count(*) FROM {schema}.scopes
WHERE scope = ANY (%(names)s::text[])
  AND scope NOT IN (SELECT scope FROM {schema}.findings WHERE holds AND condition = 'unverifiable');

-- name: has_catalog
SELECT bool_or(applies) AND EXISTS (SELECT FROM {schema}.scans) FROM {schema}.definitions;

-- name: ratified
SELECT condition, status, ratified_by, ratified_at FROM {schema}.definitions WHERE ratified_at IS NOT NULL ORDER BY 1;

-- name: pending_plans
SELECT p.id, f.coalesce_key, f.condition, p.action
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id WHERE p.status = 'pending' ORDER BY p.id;

-- name: watchdog
SELECT code, ok, reason FROM {schema}.fn_count_integrity_check() ORDER BY code;
