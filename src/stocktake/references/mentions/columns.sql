-- name: tables
-- Each table that holds rows itself, under the name of the table that it is a partition or a child of.
-- Asking for a table's size would wait for an exclusive lock on it, so such a table counts as the largest.
WITH RECURSIVE family AS (
    SELECT oid, oid AS head FROM pg_class WHERE relkind IN ('r', 'p', 'm', 'f') AND oid NOT IN (SELECT inhrelid FROM pg_inherits)
    UNION ALL
    SELECT i.inhrelid, family.head FROM family JOIN pg_inherits i ON i.inhparent = family.oid AND i.inhseqno = 1
), locked AS MATERIALIZED (
    SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
)
SELECT c.oid, family.head, c.relhassubclass, row_security_active(c.oid),
       CASE WHEN c.oid IN (TABLE locked) OR c.relkind = 'f' THEN 2 ^ 60 ELSE coalesce(pg_relation_size(c.oid), 0) END::bigint,
       CASE WHEN c.oid IN (TABLE locked) THEN 0 ELSE coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)), 0) END
FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm', 'f') AND c.relispopulated AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema';

-- name: columns
-- A domain has the category of its base type. Arrays of floats are embeddings, which are large and name nothing.
WITH RECURSIVE base AS (
    SELECT oid, oid AS base FROM pg_type WHERE typbasetype = 0
    UNION ALL
    SELECT t.oid, base.base FROM pg_type t JOIN base ON base.oid = t.typbasetype
)
SELECT a.attrelid, a.attname, t.typcategory = 'A', coalesce(element.typcategory, t.typcategory) = 'S',
       t.typcategory IN ('S', 'C', 'E') OR t.typname IN ('json', 'jsonb', 'xml', 'uuid', 'hstore')
           OR (t.typcategory = 'A' AND element.typname NOT IN ('float4', 'float8')),
       has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN base ON base.oid = a.atttypid
JOIN pg_type t ON t.oid = base.base LEFT JOIN pg_type element ON element.oid = t.typelem AND t.typcategory = 'A'
WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum;

-- name: text
{column}::text

-- name: elements
array_to_string({column}, chr(31))

-- name: unless
CASE WHEN ({skipped}) IS NOT TRUE THEN {value} END

-- name: rows
SELECT {values} FROM {table};

-- name: page
SELECT {values}, ARRAY[{key_texts}] FROM {table} WHERE {after} ORDER BY {key} LIMIT {rows};

-- name: after
({key}) > ({last})
