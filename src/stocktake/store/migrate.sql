-- name: applied
SELECT name FROM {schema}.migrations;

-- name: create_schema
CREATE SCHEMA {schema};

-- name: limit_lock_waits
SELECT set_config('lock_timeout', %(limit)s, true);

-- name: backend
SELECT pg_backend_pid();

-- name: set_lock_timeout
SET lock_timeout = {limit};

-- name: encoding
SHOW server_encoding;

-- name: other_owner
SELECT pg_get_userbyid(nspowner) FROM pg_namespace
WHERE nspname = %(schema)s AND pg_get_userbyid(nspowner) <> current_user AND pg_has_role(nspowner, 'USAGE');

-- name: handing_over
-- Indexes, row types and the sequences of columns follow their tables.
SELECT format('ALTER %s OWNER TO %I', object.name, pg_get_userbyid(n.nspowner))
FROM pg_namespace n, LATERAL (
    SELECT 'TABLE ' || c.oid::regclass, relowner FROM pg_class c
    WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'S') AND c.oid <> ALL ({adopted}::oid[])
      AND NOT (relkind = 'S' AND EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i')))
    UNION ALL
    SELECT 'ROUTINE ' || oid::regprocedure, proowner FROM pg_proc WHERE pronamespace = n.oid
    UNION ALL
    SELECT 'TYPE ' || t.oid::regtype, typowner FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
    WHERE typnamespace = n.oid AND (typtype IN ('e', 'd') OR relkind = 'c')
) AS object (name, owner)
WHERE n.nspname = {schema} AND pg_get_userbyid(object.owner) = current_user;

-- name: job_migrations
SELECT name FROM {schema}.job_migrations;

-- name: create_job_migrations
CREATE TABLE job_migrations (name text PRIMARY KEY);

-- name: add_job_migrations
INSERT INTO job_migrations SELECT unnest({names}::text[]);

-- name: pin_search_path
-- Procrastinate's functions name its tables without a schema, and are called from transactions that keep the
-- site's own search path.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname = current_schema() AND starts_with(p.proname, 'procrastinate_')
    LOOP
        EXECUTE 'ALTER FUNCTION ' || routine || ' SET search_path FROM CURRENT';
    END LOOP;
END
$$;
