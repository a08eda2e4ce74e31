-- name: applied
SELECT name FROM {schema}.job_migrations;

-- name: create_record
CREATE TABLE job_migrations (name text PRIMARY KEY);

-- name: record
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
