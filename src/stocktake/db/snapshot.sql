-- name: members
-- A table that is itself partitioned holds no rows. Two locks are left for the whole table and the transaction.
WITH RECURSIVE family (member) AS (
    SELECT $1::oid
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member
)
SELECT n.nspname, c.relname, c.relhassubclass, 1 + (SELECT count(*) FROM pg_index WHERE indrelid = c.oid),
       floor($2::float8 * current_setting('max_locks_per_transaction')::int
           * (current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int))::int - 2,
       has_any_column_privilege(c.oid, 'SELECT')
FROM family JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind <> 'p' AND c.relpersistence <> 't'
ORDER BY c.oid;

-- name: savepoint
SAVEPOINT stocktake_part;

-- name: release_locks
ROLLBACK TO stocktake_part; RELEASE stocktake_part;

-- name: read_a_rewritten_table
-- pg_class is read as of the snapshot, and pg_relation_filenode as of now.
SELECT EXISTS (
    SELECT FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
      AND (c.oid IS NULL OR (c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))));
