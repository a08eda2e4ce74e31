-- name: dangling
SELECT {unit} FROM {table} WHERE {present} AND NOT EXISTS (SELECT FROM {target} AS target WHERE {equal});

-- name: has_large_objects
SELECT EXISTS (SELECT FROM pg_largeobject_metadata);

-- name: count_objects
-- How many of these numbers are large objects, and how many are tables, types, functions, schemas or roles.
SELECT count(*) FILTER (WHERE id IN (SELECT oid FROM pg_largeobject_metadata WHERE oid = ANY ($1::text[]::oid[]))),
       count(*) FILTER (WHERE id IN (
           SELECT oid FROM pg_class UNION ALL SELECT oid FROM pg_type UNION ALL SELECT oid FROM pg_proc
           UNION ALL SELECT oid FROM pg_namespace UNION ALL SELECT oid FROM pg_roles))
FROM unnest($1::text[]::oid[]) AS id;
