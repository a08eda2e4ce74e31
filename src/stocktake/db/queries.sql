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

-- name: all
-- A key binds nothing if it was never validated, or if someone has switched off its triggers.
SELECT k.conname, k.conrelid, k.confrelid, pairs.columns, pairs.targets,
       k.convalidated AND k.oid NOT IN (SELECT tgconstraint FROM pg_trigger WHERE tgenabled IN ('D', 'R')),
       k.confdeltype::text
FROM pg_constraint k, LATERAL (
    SELECT array_agg(own.attname::text ORDER BY place) AS columns, array_agg(other.attname::text ORDER BY place) AS targets
    FROM unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair (own_number, other_number, place)
    JOIN pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = own_number
    JOIN pg_attribute other ON other.attrelid = k.confrelid AND other.attnum = other_number
) pairs
WHERE k.contype = 'f' AND k.conparentid = 0
ORDER BY k.conrelid, k.conname;

-- name: same_rows
WITH RECURSIVE below (oid) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = below.oid
), showing (oid) AS (
    SELECT oid FROM below
    UNION
    SELECT next.oid FROM showing, LATERAL (
        SELECT inhparent FROM pg_inherits WHERE inhrelid = showing.oid
        UNION ALL
        SELECT rule.ev_class FROM pg_depend d JOIN pg_rewrite rule ON rule.oid = d.objid AND rule.rulename = '_RETURN'
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = showing.oid
    ) AS next (oid)
)
SELECT oid FROM showing;

-- name: held
SELECT {value} FROM {part} WHERE {value} IS NOT NULL AND {also};

-- name: not_held
SELECT stocktake_given FROM unnest($1::text[]) AS stocktake_given WHERE {fails};

-- name: begin
-- Every setting is LOCAL, so none leaks to another client of a transaction pooler.
-- With row_security off, a policy that would hide rows raises an error instead.
-- JIT compilation costs more than it saves on counts and anti-joins.
BEGIN ISOLATION LEVEL {isolation} READ ONLY;
SET LOCAL lock_timeout = {lock_timeout};
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '60s';
SET LOCAL row_security = off;
SET LOCAL jit = off;

-- name: favour_look_ups
-- Otherwise the planner prices each look-up as a seek on a disk, and reads a whole table for one row in a hundred.
-- Parallel workers would spend half as much again of the server's time on the same look-ups.
SET LOCAL random_page_cost = 0.1; SET LOCAL seq_page_cost = 0.1; SET LOCAL max_parallel_workers_per_gather = 0;

-- name: view_owners_under_row_security
-- Follows views down to the tables that they read, and lists each view whose owner is bound by a table's policies.
WITH RECURSIVE reads (view, relation) AS (
    SELECT 0::oid, oid FROM unnest($1::oid[]) AS given (oid)
    UNION
    SELECT rule.ev_class, d.refobjid
    FROM reads JOIN pg_rewrite rule ON rule.ev_class = reads.relation
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule.oid AND d.refclassid = 'pg_class'::regclass
)
SELECT DISTINCT owner.rolname::text, v.oid::regclass::text
FROM reads
JOIN pg_class t ON t.oid = reads.relation AND t.relrowsecurity
JOIN pg_class v ON v.oid = reads.view AND v.relkind = 'v'
JOIN pg_roles owner ON owner.oid = v.relowner AND NOT (owner.rolbypassrls OR owner.rolsuper)
WHERE (t.relforcerowsecurity OR NOT pg_has_role(owner.oid, t.relowner, 'USAGE'))
  AND NOT EXISTS (
      SELECT FROM pg_options_to_table(v.reloptions) WHERE option_name = 'security_invoker' AND option_value::bool)
ORDER BY 1, 2;

-- name: name
SELECT current_database()::text, has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE');

-- name: system_identifier
SELECT system_identifier::text FROM pg_catalog.pg_control_system();

-- name: is_standby
SELECT pg_is_in_recovery();

-- name: primary_position
SELECT pg_current_wal_flush_lsn()::text,
       ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE slot_type = 'logical')
WHERE NOT pg_is_in_recovery();

-- name: target
SELECT greatest(pg_last_wal_receive_lsn(), $1::pg_lsn)::text;

-- name: progress
-- A role without pg_read_all_stats sees that a WAL receiver runs, but not its status.
SELECT NOT pg_is_in_recovery(),
       EXISTS (SELECT FROM pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming'),
       coalesce($1::pg_lsn - pg_last_wal_replay_lsn(), 0)::bigint,
       now() - pg_last_xact_replay_timestamp();

-- name: subscriptions
SELECT s.subname::text FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
WHERE d.datname = current_database() ORDER BY 1;

-- name: subscription_problems
-- A publisher with nothing to send still answers within half of wal_receiver_timeout, which is a minute by default.
-- The publisher's own position ($1) is known only where the store is on a server that has the subscription's slot.
SELECT s.subname::text, CASE
    WHEN NOT s.subenabled THEN 'is disabled'
    WHEN worker.received_lsn IS NULL THEN 'is stopped; the server''s log says why'
    WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate NOT IN ('r', 's'))
        THEN 'is behind: it is still copying tables'
    WHEN EXISTS (SELECT FROM pg_locks l JOIN pg_stat_subscription w USING (pid) WHERE w.subid = s.oid AND NOT l.granted)
        THEN 'is behind: it waits for a lock'
    WHEN s.subslotname = ANY ($2::text[]) AND worker.received_lsn < $1::pg_lsn
        THEN 'is behind by ' || pg_size_pretty($1::pg_lsn - worker.received_lsn) || ' of WAL'
    WHEN worker.last_msg_send_time < now() - interval '15s' - greatest(current_setting('wal_receiver_timeout')::interval, '1min') / 2
        THEN 'is behind: the newest message that it has read is '
             || date_trunc('second', now() - worker.last_msg_send_time) || ' old'
    END
FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
LEFT JOIN LATERAL (
    SELECT * FROM pg_stat_subscription WHERE subid = s.oid AND relid IS NULL ORDER BY received_lsn DESC NULLS LAST LIMIT 1
) AS worker ON true
WHERE d.datname = current_database() ORDER BY 1;

-- name: new_transaction
SELECT pg_current_xact_id()::text;

-- name: flushed_transaction
-- A commit is sent to the standby at once only if it has logged something, such as an empty message.
SELECT pg_current_xact_id()::text, set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'stocktake', '');

-- name: has_passed
SELECT pg_snapshot_xmax(pg_current_snapshot()) > $1::xid8;

-- name: committed
SELECT id, pg_xact_status(id::xid8) = 'committed' FROM unnest($1::text[]) AS id;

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

-- name: write_begin
-- One repair at a time, so that two plans cannot both find the same thing missing and both add it.
-- That lock is taken before lock_timeout is set: waiting for it holds up nothing of the site's.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '30s';
SET LOCAL row_security = off;
SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0';
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
SELECT pg_advisory_xact_lock(hashtextextended('stocktake:repair', 0));
SET LOCAL lock_timeout = {lock_timeout};

-- name: set
SELECT set_config($1, $2, true);

-- name: check_constraints_now
SET CONSTRAINTS ALL IMMEDIATE;

-- name: transaction_id
SELECT pg_current_xact_id()::text;

-- name: flush_log
-- A commit waits for the disk only if it has logged something, and an empty message is the least that can be logged.
SELECT set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'stocktake', '');

-- name: has_committed
-- After a failover or a restore, the id may lie in the future, and asking about that is an error.
SELECT CASE WHEN $1::xid8 < pg_current_xact_id() THEN pg_xact_status($1::xid8) = 'committed' END;

-- name: is_procedure
SELECT EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure($1) AND prokind = 'p');

-- name: call
CALL {routine}();

-- name: select
SELECT {routine}()::text;
