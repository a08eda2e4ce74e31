-- name: deferred
SELECT n.nspname, c.conname FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
WHERE c.conrelid = ANY (%(tables)s::oid[]) AND c.contype = 'u' AND c.condeferred;

-- name: check_at_once
SET CONSTRAINTS {constraint} IMMEDIATE;

-- name: type
SELECT {columns} FROM {types} WHERE {type}::text = %(type)s ORDER BY {likeness} DESC, 1 LIMIT 1;

-- name: has_triggers
SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = %(table)s::oid AND NOT tgisinternal)
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = %(table)s::oid);

-- name: written_with_the_issue
-- Each savepoint has a transaction id of its own, and age() counts ids backwards. Of the rows whose id lies between that
-- of the issue's change and this session's newest, those that can be seen while still in progress are this session's.
WITH span AS MATERIALIZED (
    SELECT (SELECT min(age(transactionid)) FROM pg_locks WHERE pid = pg_backend_pid()) AS newest,
           (SELECT age(xmin) FROM {issues} WHERE id = %(issue)s) AS oldest,
           pg_current_xact_id()::text::bigint + age(pg_current_xact_id()::xid) AS id_of_age_0
)
SELECT {id} AS id FROM {outbox} event, span
WHERE event.{type}::text = %(type)s AND event.{marker} IS NULL
  AND CASE WHEN age(event.xmin) BETWEEN span.newest AND span.oldest
           THEN pg_xact_status((span.id_of_age_0 - age(event.xmin))::text::xid8) = 'in progress' END
LIMIT 1;

-- name: columns_of_an_index
SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey))
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = %(schema)s AND c.relname = %(index)s
  AND (indrelid = %(outbox)s::oid OR %(outbox)s::oid IN (SELECT pg_partition_ancestors(indrelid)));
