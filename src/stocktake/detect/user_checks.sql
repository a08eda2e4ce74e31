-- name: units
-- As a subquery, the check can only be a query. DISTINCT keeps the count true where the list of units is cut.
SELECT DISTINCT coalesce(stocktake_unit::text, {null}) COLLATE "C" FROM {check} AS stocktake_check (stocktake_unit);

-- name: call
(SELECT * FROM {function}())

-- name: function
SELECT n.nspname, p.proname, p.proretset
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind = 'f' AND p.pronargs = p.pronargdefaults
  AND (n.nspname || '.' || p.proname = $1 OR (p.proname = $1 AND pg_function_is_visible(p.oid)));

-- name: read_a_rewritten_table
-- pg_class is read as of the snapshot, and pg_relation_filenode as of now.
SELECT EXISTS (
    SELECT FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
      AND (c.oid IS NULL OR (c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))));
