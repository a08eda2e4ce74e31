-- name: tables
-- pg_class, because information_schema hides what the role may not read. The search path is read as written,
-- because current_schemas() drops a schema that the role may not use, and a denied table is not a missing one.
-- A bare name never means a table of the store, even when "$user" puts its schema on the path.
WITH search_path AS (
    SELECT array_remove(
        array_agg(replace(btrim(btrim(entry), '"'), '$user', current_user::text) ORDER BY place) || 'public'::text,
        $1::text) AS schemas
    FROM unnest(string_to_array(current_setting('search_path') || ',', ',')) WITH ORDINALITY AS path (entry, place)
)
SELECT c.oid, n.nspname, c.relname, c.relkind::text, c.relispartition,
       c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
       greatest(c.reltuples, 0)::bigint,
       n.nspname = ANY (search_path.schemas)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace CROSS JOIN search_path
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY array_position(search_path.schemas, n.nspname::text), n.nspname, c.relname;

-- name: schemas
SELECT nspname FROM pg_namespace;

-- name: locking
-- Counts what a query on each table would lock: its children or the tables of its view, and their indexes.
-- pg_partition_tree() would itself lock every partition.
WITH RECURSIVE family (root, member) AS (
    SELECT oid, oid FROM unnest($1::oid[]) AS wanted (oid)
    UNION
    SELECT root, next.oid FROM family, LATERAL (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = member
        UNION ALL
        SELECT d.refobjid FROM pg_rewrite rule
        JOIN pg_class v ON v.oid = rule.ev_class AND v.relkind = 'v'
        JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule.oid AND d.refclassid = 'pg_class'::regclass
        WHERE rule.ev_class = member AND rule.ev_type = '1'
    ) AS next (oid)
), sizes AS (
    SELECT root, count(*) AS members,
           sum(1 + (SELECT count(*) FROM pg_index WHERE indrelid = member)) / current_setting('max_locks_per_transaction')::int
               / (current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int) AS share
    FROM family GROUP BY root
)
SELECT root, (members > 1 AND c.relkind <> 'v') IS TRUE, (members > 1 AND c.relkind <> 'v' AND share > $2::float8) IS TRUE,
       (c.relkind = 'v' AND share > 0.5) IS TRUE,
       (c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT')) IS TRUE, share::float8
FROM sizes LEFT JOIN pg_class c ON c.oid = root;

-- name: columns
-- Since PostgreSQL 18, NOT NULL may be declared NOT VALID, and the column may then still hold NULL.
WITH RECURSIVE domains (oid, base, typmod, not_null) AS (
    SELECT oid, typbasetype, typtypmod, typnotnull FROM pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT d.oid, t.typbasetype, greatest(d.typmod, t.typtypmod), d.not_null OR t.typnotnull
    FROM domains d JOIN pg_type t ON t.oid = d.base AND t.typtype = 'd'
)
SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), base.typname, base.typcategory::text,
       coalesce(d.not_null, false) OR (a.attnotnull AND NOT EXISTS (
           SELECT FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'n' AND conkey = ARRAY[a.attnum] AND NOT convalidated)),
       a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL,
       CASE WHEN base.typname IN ('varchar', 'bpchar') THEN nullif(greatest(a.atttypmod, d.typmod), -1) - 4 END,
       nullif(nullif(a.attcollation, 0), 100)::regcollation::text,
       coalesce(has_column_privilege(a.attrelid, a.attnum, 'SELECT'), false)
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN domains d ON d.oid = t.oid
JOIN pg_type base ON base.oid = coalesce(d.base, t.oid) AND base.typtype <> 'd'
WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum;

-- name: keys
SELECT DISTINCT ON (i.indrelid) i.indrelid, key.columns
FROM pg_index i, LATERAL (
    SELECT array_agg(a.attname::text ORDER BY part.place) AS columns, bool_and(a.attnotnull) AS not_null
    FROM unnest(i.indkey::int2[]) WITH ORDINALITY AS part (attnum, place)
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = part.attnum
    WHERE part.place <= i.indnkeyatts
) key
WHERE i.indrelid = ANY ($1::oid[]) AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
  AND key.not_null AND NOT EXISTS (
      SELECT FROM pg_constraint WHERE conrelid = i.indrelid AND contype = 'n' AND NOT convalidated
        AND conkey && (i.indkey::int2[])[:i.indnkeyatts - 1])
ORDER BY i.indrelid, i.indisprimary DESC, i.indnkeyatts, i.indexrelid;
