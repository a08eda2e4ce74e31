-- name: denied
SELECT oid FROM pg_class
WHERE oid = ANY ($1::oid[])
  AND NOT (has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT')
           AND NOT row_security_active(oid));

-- name: bytes
-- A query on a parent reads its partitions and children too.
WITH RECURSIVE family (member) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member
)
SELECT coalesce(sum(pg_relation_size(member)), 0)::bigint FROM family;

-- name: some_pages
TABLESAMPLE SYSTEM ({percent}) REPEATABLE (0)

-- name: sample
-- Ordering by a hash picks from all over the pages read, and picks the same values from columns that share them.
SELECT DISTINCT ON (hashtext(value), value COLLATE "C") * FROM (
    SELECT {expressions} FROM {table} {pages} WHERE {condition} LIMIT {most_rows}
) AS sample (value)
WHERE value <> '' ORDER BY hashtext(value), value COLLATE "C" LIMIT {most_values};

-- name: hurry
SELECT set_config('statement_timeout', '1s', true), set_config('max_parallel_workers_per_gather', '0', true);
