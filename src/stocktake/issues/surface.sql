-- name: registries
SELECT * FROM {schema}.registry_status ORDER BY pinned DESC, code;

-- name: pivot
SELECT * FROM {schema}.registry_pivot WHERE dimension = %(dimension)s ORDER BY value;

-- name: watchdog
SELECT code, ok, reason FROM {schema}.fn_count_integrity_check() ORDER BY code;

-- name: last_scan
SELECT id, started_at, finished_at, complete, now() - finished_at AS age FROM {schema}.scans ORDER BY id DESC LIMIT 1;

-- name: archived
SELECT scope AS code, string_agg(flag, ', ' ORDER BY urgency) AS reason FROM {schema}.flagged_findings f
WHERE archived_count IS NOT NULL
  AND NOT (entity_type = 'registry' AND EXISTS (SELECT FROM {schema}.registries r WHERE r.code = f.scope))
GROUP BY scope ORDER BY scope;
