-- name: store_exists
SELECT EXISTS (
    SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = 'migrations');

-- name: applied
SELECT name FROM {schema}.migrations;

-- name: ratified
SELECT condition FROM {schema}.definitions WHERE ratified_at IS NOT NULL;

-- name: labels
SELECT code, group_by FROM {schema}.labels;
