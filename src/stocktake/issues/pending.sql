-- name: ratified
SELECT condition FROM {schema}.definitions WHERE ratified_at IS NOT NULL;
