-- name: unverifiable
-- A finding that names units is about the content of those files alone.
SELECT summary FROM {schema}.findings
WHERE holds AND condition = 'unverifiable' AND units_kept = 0 AND scope = ANY (%(scopes)s) LIMIT 1;

-- name: server
SELECT pg_is_in_recovery(), pg_postmaster_start_time();
