-- name: deferred_unique
SELECT n.nspname, c.conname FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
WHERE c.conrelid = %(table)s::oid AND c.contype = 'u' AND c.condeferred;

-- name: check_at_once
SET CONSTRAINTS {constraint} IMMEDIATE;
