-- name: registries
SELECT * FROM {schema}.registry_status ORDER BY pinned DESC, code;

-- name: pivot
SELECT * FROM {schema}.registry_pivot WHERE dimension = %(dimension)s ORDER BY value;

-- name: watchdog
SELECT code, ok, reason FROM {schema}.fn_count_integrity_check() ORDER BY code;

-- name: last_scan
SELECT id, started_at, finished_at, complete, now() - finished_at AS age FROM {schema}.scans ORDER BY id DESC LIMIT 1;
