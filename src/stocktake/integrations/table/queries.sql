-- name: obstacle
-- Bit 8 of tgtype is DELETE. A foreign key that only restricts is no obstacle: it makes the delete fail.
WITH family AS (SELECT $1::oid AS oid UNION SELECT relid FROM pg_partition_tree($1::oid))
SELECT CASE
    WHEN EXISTS (SELECT FROM pg_constraint
                 WHERE contype = 'f' AND confrelid IN (TABLE family) AND confdeltype NOT IN ('a', 'r'))
        THEN 'is the target of a foreign key that acts on delete'
    WHEN EXISTS (SELECT FROM pg_trigger
                 WHERE tgrelid IN (TABLE family) AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 8 <> 0)
      OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (TABLE family))
        THEN 'has a delete trigger or a rule'
    WHEN EXISTS (SELECT FROM pg_inherits WHERE inhparent = $1::oid AND inhrelid NOT IN (TABLE family))
        THEN 'has tables that inherit from it'
END;

-- name: server
-- Unlike the system identifier, this tells a server from its copies, whose tables may since have diverged.
SELECT format('%s %s', extract(epoch FROM pg_postmaster_start_time()), current_database());

-- name: columns_passed_on
-- The columns of $1, if it shows rows of $2, each with whether it keeps the name that it has in its table.
-- A view's definition says AS before exactly those columns that it renames or computes.
WITH RECURSIVE edges (upper, lower) AS (
    SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_type = '1'
    UNION
    SELECT inhparent, inhrelid FROM pg_inherits
), beneath (top, oid) AS (
    VALUES ($1::oid, $1::oid), ($2::oid, $2::oid)
    UNION
    SELECT top, lower FROM beneath JOIN edges ON upper = oid
)
SELECT attname::text, NOT EXISTS (
    SELECT FROM beneath
    WHERE top = $1 AND strpos(translate(pg_get_viewdef(oid), E',)\n', '   '), ' AS ' || quote_ident(attname) || ' ') > 0)
FROM pg_attribute
WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND (
    ($1, $2) IN (TABLE beneath)
    OR ($2, $1) IN (TABLE beneath) AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = $2));

-- name: exact_text
-- With fewer digits, a float's text would be rounded.
SELECT set_config('extra_float_digits', '3', true);

-- name: writable
SELECT attname::text FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '';

-- name: may_change
SELECT has_table_privilege($1::oid, 'DELETE') AND has_any_column_privilege($1::oid, 'INSERT')
   AND has_any_column_privilege($1::oid, 'UPDATE');

-- name: delete
DELETE FROM {table} WHERE {among};

-- name: insert
INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
SELECT {values} FROM jsonb_array_elements($1::text::jsonb) AS saved
ON CONFLICT DO NOTHING;
