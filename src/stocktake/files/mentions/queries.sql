-- name: tables
-- Each table that holds rows itself, under the name of the table that it is a partition or a child of. Of several
-- parents the first counts, whose number is not 1 if an earlier one was dropped.
-- Asking for a table's size would wait for an exclusive lock on it, so such a table counts as the largest.
WITH RECURSIVE parents AS (
    SELECT DISTINCT ON (inhrelid) inhrelid AS child, inhparent AS parent FROM pg_inherits ORDER BY inhrelid, inhseqno
), family AS (
    SELECT oid, oid AS head FROM pg_class WHERE relkind IN ('r', 'p', 'm', 'f') AND oid NOT IN (SELECT child FROM parents)
    UNION ALL
    SELECT child, family.head FROM family JOIN parents ON parent = family.oid
), locked AS MATERIALIZED (
    SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
)
SELECT c.oid, family.head, c.relhassubclass, row_security_active(c.oid), c.relpersistence = 'u' AND pg_is_in_recovery(),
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
SELECT a.attrelid, a.attname, t.typcategory = 'A',
       CASE WHEN coalesce(element.typcategory, t.typcategory) = 'S' THEN 'plain'
            WHEN coalesce(element.typname, t.typname) = 'bytea' THEN 'binary'
            WHEN t.typname IN ('int8', 'numeric') THEN 'number'
            WHEN t.typcategory IN ('C', 'E') OR t.typname IN ('json', 'jsonb', 'xml', 'uuid', 'hstore')
                OR (t.typcategory = 'A' AND element.typname NOT IN ('float4', 'float8')) THEN 'structured' END,
       has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN base ON base.oid = a.atttypid
JOIN pg_type t ON t.oid = base.base
LEFT JOIN base element_base ON element_base.oid = t.typelem AND t.typcategory = 'A'
LEFT JOIN pg_type element ON element.oid = element_base.base
WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum;

-- name: encoding
SELECT getdatabaseencoding()::text;

-- name: rows
SELECT {values} FROM {table} WHERE {within};

-- name: end_of_page
-- As bytes, because a key need not be valid text where the encoding is SQL_ASCII.
SELECT {as_bytes} FROM (SELECT {key} FROM {table} WHERE {after} ORDER BY {key} OFFSET {rows} LIMIT 1) AS last;

-- name: large_objects
-- How many there are, how many of them the role may not read, and their size together.
SELECT count(*), count(*) FILTER (WHERE NOT ({may_read})), pg_relation_size('pg_catalog.pg_largeobject')
FROM pg_catalog.pg_largeobject_metadata;

-- name: definitions
-- Of views and defaults, only those with a constant that could be a name, since reading one locks its tables.
-- Such a constant has a variable length, or that of a `uuid` or a `name`.
WITH defined (kind, oid, namespace, name, part, tree) AS (
    SELECT 'view', c.oid, c.relnamespace, c.relname, 'definition', rule.ev_action::text
    FROM pg_class c JOIN pg_rewrite rule ON rule.ev_class = c.oid AND rule.rulename = '_RETURN'
    WHERE c.oid >= 16384
    UNION ALL
    SELECT 'default', d.oid, c.relnamespace, c.relname, a.attname, d.adbin::text
    FROM pg_attrdef d JOIN pg_class c ON c.oid = d.adrelid AND NOT c.relispartition
    JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
    UNION ALL
    SELECT 'function', p.oid, p.pronamespace, p.proname, 'definition', NULL FROM pg_proc p
    WHERE p.oid >= 16384 AND p.prokind IN ('f', 'p')
)
SELECT kind, defined.oid, n.nspname, name, part FROM defined JOIN pg_namespace n ON n.oid = namespace
WHERE n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', $1)
  AND (tree IS NULL OR tree ~ ':constlen (-1|16|64) ')
  AND NOT EXISTS (
      SELECT FROM pg_depend
      WHERE classid = CASE kind WHEN 'view' THEN 'pg_class'::regclass WHEN 'function' THEN 'pg_proc'::regclass END
        AND objid = defined.oid AND deptype = 'e')
ORDER BY 3, 4, 5, 2;

-- name: definition_texts
SELECT convert_to(
    CASE kind WHEN 'view' THEN pg_get_viewdef(id) WHEN 'function' THEN pg_get_functiondef(id)
              ELSE (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = id) END,
    CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END)
FROM unnest($1::text[], $2::oid[]) WITH ORDINALITY AS wanted (kind, id, place) ORDER BY place;
