-- name: unverifiable
SELECT summary FROM {schema}.findings WHERE holds AND condition = 'unverifiable' AND scope = ANY (%(scopes)s) LIMIT 1;

-- name: server
SELECT pg_is_in_recovery(), pg_postmaster_start_time();
