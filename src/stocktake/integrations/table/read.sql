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

-- name: among
({near} AND {id} = ANY ({ids}::text[]))
