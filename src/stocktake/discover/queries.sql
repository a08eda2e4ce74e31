-- name: denied
-- A grant on some columns is enough. Those that it leaves out are not sampled.
SELECT oid FROM pg_class
WHERE oid = ANY ($1::oid[])
  AND NOT (has_schema_privilege(relnamespace, 'USAGE') AND has_any_column_privilege(oid, 'SELECT')
           AND NOT row_security_active(oid));

-- name: unlogged_on_a_standby
-- A standby cannot read an unlogged table, nor a table that has an unlogged partition or child.
WITH RECURSIVE unreadable (oid) AS (
    SELECT oid FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r' AND pg_is_in_recovery()
    UNION SELECT inhparent FROM unreadable JOIN pg_inherits ON inhrelid = oid
)
SELECT oid FROM unreadable;

-- name: bytes
-- A query on a parent reads its partitions and children too. Measuring each of those would lock them all.
WITH RECURSIVE children (member) AS (
    SELECT inhrelid FROM pg_inherits WHERE inhparent = $1::oid
    UNION SELECT inhrelid FROM children JOIN pg_inherits ON inhparent = member
)
SELECT coalesce(pg_relation_size($1::oid), 0)
       + coalesce(sum(greatest(relpages, 1)), 0)::bigint * current_setting('block_size')::int
FROM children JOIN pg_class ON oid = member;

-- name: values
-- Ordering by a hash picks from all over the pages read, and picks the same values from columns that share them.
SELECT DISTINCT ON (hashtext(value), value COLLATE "C") value
FROM (SELECT {value} FROM {table} {pages} LIMIT {most_read}) AS sample (value)
WHERE value <> '' ORDER BY hashtext(value), value COLLATE "C" LIMIT {most};

-- name: mixed_rows
-- The expressions are computed last, so that only the long values of the chosen rows are fetched.
SELECT rows_on_the_pages, {expressions} FROM (
    SELECT *, count(*) OVER () AS rows_on_the_pages FROM (SELECT {columns} FROM {table} {pages} LIMIT {most_read}) AS first_rows
    ORDER BY hashint8(row_number() OVER ()) LIMIT {most}
) AS chosen;

-- name: rows
SELECT {expressions} FROM {table} WHERE {condition} LIMIT {most};

-- name: time_limit
SELECT set_config('statement_timeout', $1, true), set_config('max_parallel_workers_per_gather', '0', true);

-- name: quoted
SELECT quote_ident($1);

-- name: unique_columns
SELECT ARRAY(
    SELECT attname::text FROM unnest(indkey::int2[]) WITH ORDINALITY AS part (number, place)
    JOIN pg_attribute ON attrelid = indrelid AND attnum = number WHERE place <= indnkeyatts ORDER BY place
)
FROM pg_index WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
ORDER BY indisprimary DESC, indnkeyatts, indexrelid;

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

-- name: serves_another
-- A store that is no longer in the database where it was bound is part of a copy, and serves that copy.
SELECT FROM (SELECT * FROM {schema}.bindings ORDER BY id DESC LIMIT 1) AS latest
JOIN pg_database ON datname = database_name WHERE datname <> $1 AND store_name = current_database();

-- name: mixed_points
-- The values are computed last, so that only the long ones of the chosen points are fetched.
SELECT {values} FROM (
    SELECT * FROM (SELECT {columns} FROM {table} WHERE {filter} LIMIT 200000) AS first_points
    ORDER BY hashint8(row_number() OVER ()) LIMIT {most}
) AS chosen;
