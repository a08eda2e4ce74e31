-- name: tables_with_all_columns
-- A partition is read through its parent.
SELECT n.nspname || '.' || c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p', 'f') AND NOT c.relispartition AND c.relpersistence <> 't' AND c.oid <> $1::bigint::oid
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', $3::text)
  AND a.attnum > 0 AND NOT a.attisdropped AND a.attname = ANY ($2::text[])
GROUP BY n.nspname, c.relname HAVING count(*) = cardinality($2::text[])
