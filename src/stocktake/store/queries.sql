-- name: alter
ALTER TABLE {table} {clauses};

-- name: types_in
SELECT DISTINCT {type}::text FROM {table} WHERE {type}::text = ANY (%(types)s);

-- name: register
INSERT INTO {schema}.event_type_registry (event_type, description) VALUES ({name}, {text});

-- name: constraints
SELECT conname AS name, confrelid AS target, contype IN ('p', 'u') AND NOT condeferrable AS is_unique,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
FROM pg_constraint WHERE conrelid = %(table)s;

-- name: signal_not_data
-- Binds the marked rows, and the types that no one but Stocktake uses. CASE spares other rows the cast.
ALTER TABLE {table} ADD CONSTRAINT stocktake_signal_not_data CHECK (
    CASE WHEN {marker} IS NOT NULL OR {type}::text = ANY ({types}::text[]) THEN (
        coalesce({marker}, {type}::text) = {type}::text
        AND {demands}) IS TRUE
    END) NOT VALID;

-- name: register_before_emit
-- The marker is NULL in the site's rows, so the key does not bind them.
ALTER TABLE {table} ADD CONSTRAINT stocktake_register_before_emit
    FOREIGN KEY ({marker}) REFERENCES {types} ({type}) NOT VALID;

-- name: known_types_only
-- Where PostgreSQL allows no such foreign key, the types that migrate has registered are listed instead.
ALTER TABLE {table} ADD CONSTRAINT stocktake_register_before_emit CHECK ({marker} = ANY ({types}::text[])) NOT VALID;

-- name: index_is_valid
SELECT indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
WHERE indrelid = %(table)s AND relname = %(name)s;

-- name: repeated_key
SELECT coalesce_key FROM {table} WHERE source::text = %(source)s AND coalesce_key IS NOT NULL
GROUP BY coalesce_key HAVING count(*) > 1 LIMIT 1;

-- name: drop_index
DROP INDEX CONCURRENTLY IF EXISTS {index};

-- name: index
CREATE UNIQUE INDEX CONCURRENTLY {index} ON {table} (coalesce_key) WHERE source = {source};

-- name: rewrite_old_issues
UPDATE {table} i
SET violation_hash = left(encode(sha256(convert_to(f.issue_key || ' ' || f.digest, 'UTF8')), 'hex'), {length}),
    evidence_snapshot = {figures}::jsonb || coalesce(i.evidence_snapshot::jsonb, '{{}}') || {mark}::jsonb
FROM {schema}.findings f WHERE i.source = {source} AND i.coalesce_key = f.issue_key;

-- name: latest
SELECT database_name, system_identifier, store_name, store_identifier FROM {schema}.bindings ORDER BY id DESC LIMIT 1;

-- name: bind
INSERT INTO {schema}.bindings (database_name, system_identifier, store_name, store_identifier, bound_by)
VALUES (%(name)s, %(system_identifier)s, %(store_name)s, %(store_identifier)s, %(by)s);

-- name: claim_plans
-- Plans that are older than the store's first binding were made for that database.
UPDATE {schema}.plans SET database_name = %(name)s, system_identifier = %(system_identifier)s
WHERE database_name IS NULL;

-- name: forget_what_scans_saw
-- What the rows of one database had is no evidence about those of another.
WITH evidence AS (DELETE FROM {schema}.evidence) DELETE FROM {schema}.notes;

-- name: withdraw_undos
WITH withdrawn AS (UPDATE {schema}.plans SET undo_by = NULL WHERE undo_by IS NOT NULL RETURNING id)
INSERT INTO {schema}.audit_log (plan_id, actor, act, note) SELECT id, %(by)s, 'undo withdrawn', %(reason)s FROM withdrawn;

-- name: supersede_plans
-- A plan that was halfway keeps its units, which say what it had done.
WITH superseded AS (
    UPDATE {schema}.plans SET status = 'superseded', outcome = %(reason)s
    WHERE status IN ('pending', 'approved') RETURNING id
), no_longer_judged AS (
    UPDATE {schema}.plans SET unconfirmed = false WHERE unconfirmed AND status NOT IN ('pending', 'approved')
), unlisted AS (
    DELETE FROM {schema}.plan_units WHERE plan_id IN (
        SELECT id FROM superseded
        WHERE NOT EXISTS (SELECT FROM {schema}.plan_units WHERE plan_id = id AND state <> 'planned'))
)
INSERT INTO {schema}.audit_log (plan_id, actor, act, note)
SELECT id, %(by)s, 'superseded', %(reason)s FROM superseded ORDER BY id RETURNING plan_id;

-- name: take_over_plans
WITH taken AS (
    UPDATE {schema}.plans p SET system_identifier = %(system_identifier)s
    WHERE database_name = %(name)s AND system_identifier <> %(system_identifier)s
      AND EXISTS (SELECT FROM {schema}.plan_units WHERE plan_id = p.id AND state IN ('done', 'started'))
    RETURNING id
)
INSERT INTO {schema}.audit_log (plan_id, actor, act) SELECT id, %(by)s, 'rebound' FROM taken RETURNING plan_id;

-- name: recall
SELECT key_hash::text, key, value FROM {schema}.notes
WHERE topic = %(topic)s AND key_hash > %(after)s::uuid ORDER BY notes.key_hash LIMIT %(limit)s;

-- name: units
SELECT unit FROM {schema}.issue_units
WHERE finding_id = (SELECT id FROM {schema}.findings WHERE coalesce_key = %(coalesce_key)s);

-- name: has_new_units
SELECT EXISTS (SELECT FROM {schema}.scans) AND EXISTS (
    SELECT unnest(%(names)s::text[])
    EXCEPT
    SELECT u.unit FROM {schema}.issue_units u JOIN {schema}.findings f ON f.id = u.finding_id
    WHERE f.coalesce_key = %(coalesce_key)s AND {schema}.unit_order(u.unit) COLLATE "C" = ANY (
        ARRAY(SELECT {schema}.unit_order(name) FROM unnest(%(names)s::text[]) AS name)));

-- name: forget
DELETE FROM {schema}.notes
WHERE topic = %(topic)s AND key_hash = ANY (ARRAY(SELECT md5(key)::uuid FROM unnest(%(keys)s::text[]) AS key));

-- name: remember
INSERT INTO {schema}.notes AS known (topic, key_hash, key, value)
SELECT %(topic)s, md5(key)::uuid, key, value FROM unnest(%(keys)s::text[], %(values)s::text[]) AS note (key, value)
ON CONFLICT (topic, key_hash) DO UPDATE SET value = excluded.value WHERE known.value <> excluded.value;

-- name: evidence_head
SELECT version, seen_at, (
    SELECT coalesce(sum(octet_length(added) + octet_length(removed)), 0) FROM {schema}.evidence_pages WHERE subject = %(subject)s
) AS size
FROM {schema}.evidence WHERE subject = %(subject)s;

-- name: evidence_pages
SELECT bucket, first_number, last_number, added, removed FROM {schema}.evidence_pages
WHERE subject = %(subject)s AND bucket >= %(start)s AND bucket < %(end)s ORDER BY bucket, last_number;

-- name: start_evidence
INSERT INTO {schema}.evidence (subject, version, seen_at) VALUES (%(subject)s, %(version)s, %(seen_at)s)
ON CONFLICT DO NOTHING RETURNING true;

-- name: advance_evidence
UPDATE {schema}.evidence SET version = %(version)s, seen_at = %(seen_at)s
WHERE subject = %(subject)s AND version = %(version_read)s AND seen_at = %(seen_at_read)s RETURNING true;

-- name: drop_merged_pages
DELETE FROM {schema}.evidence_pages
WHERE subject = %(subject)s AND bucket = %(bucket)s AND last_number BETWEEN %(first_number)s AND %(last_number)s;

-- name: copy_pages
COPY {schema}.evidence_pages (subject, bucket, first_number, last_number, added, removed) FROM STDIN (FORMAT binary);

-- name: forget_evidence
DELETE FROM {schema}.evidence WHERE starts_with(subject, %(prefix)s) AND subject <> ALL (%(subjects)s::text[]);

-- name: applied
SELECT name FROM {schema}.migrations;

-- name: create_schema
CREATE SCHEMA {schema};

-- name: limit_lock_waits
SELECT set_config('lock_timeout', %(limit)s, true);

-- name: backend
SELECT pg_backend_pid();

-- name: set_lock_timeout
SET lock_timeout = {limit};

-- name: encoding
SHOW server_encoding;

-- name: other_owner
SELECT pg_get_userbyid(nspowner) FROM pg_namespace
WHERE nspname = %(schema)s AND pg_get_userbyid(nspowner) <> current_user AND pg_has_role(nspowner, 'USAGE');

-- name: handing_over
-- Indexes, row types and the sequences of columns follow their tables.
SELECT format('ALTER %s OWNER TO %I', object.name, pg_get_userbyid(n.nspowner))
FROM pg_namespace n, LATERAL (
    SELECT 'TABLE ' || c.oid::regclass, relowner FROM pg_class c
    WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'S') AND c.oid <> ALL ({adopted}::oid[])
      AND NOT (relkind = 'S' AND EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i')))
    UNION ALL
    SELECT 'ROUTINE ' || oid::regprocedure, proowner FROM pg_proc WHERE pronamespace = n.oid
    UNION ALL
    SELECT 'TYPE ' || t.oid::regtype, typowner FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
    WHERE typnamespace = n.oid AND (typtype IN ('e', 'd') OR relkind = 'c')
) AS object (name, owner)
WHERE n.nspname = {schema} AND pg_get_userbyid(object.owner) = current_user;

-- name: job_migrations
SELECT name FROM {schema}.job_migrations;

-- name: create_job_migrations
CREATE TABLE job_migrations (name text PRIMARY KEY);

-- name: add_job_migrations
INSERT INTO job_migrations SELECT unnest({names}::text[]);

-- name: pin_search_path
-- Procrastinate's functions name its tables without a schema, and are called from transactions that keep the
-- site's own search path.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname = current_schema() AND starts_with(p.proname, 'procrastinate_')
    LOOP
        EXECUTE 'ALTER FUNCTION ' || routine || ' SET search_path FROM CURRENT';
    END LOOP;
END
$$;

-- name: jobs
DELETE FROM {schema}.procrastinate_jobs WHERE id = ANY (ARRAY(
    SELECT j.id FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
    WHERE j.status = 'succeeded' AND greatest(d.created_at, d.failed_at) < now() - %(jobs)s LIMIT %(batch)s));

-- name: events_only
DELETE FROM {schema}.events WHERE id = ANY (ARRAY({old_events}));

-- name: events_and_outbox
-- The time is compared too, since an event's outbox_id may date from when a site's own outbox was adopted.
WITH old AS (SELECT id, outbox_id, created_at FROM {schema}.events WHERE id = ANY (ARRAY({old_events}))),
signals AS (
    DELETE FROM {schema}.event_outbox o USING old WHERE o.id::text = old.outbox_id AND o.created_at = old.created_at
)
DELETE FROM {schema}.events WHERE id = ANY (ARRAY(SELECT id FROM old));

-- name: plans
-- Their audit entries, which are the workflow's alone, go with them.
DELETE FROM {schema}.plans WHERE id = ANY (ARRAY(
    SELECT id FROM {schema}.plans p
    WHERE status = 'superseded' AND NOT asked_for AND decided_by IS NULL AND proposed_at < now() - %(churn)s
      AND (SELECT bool_and(actor = p.proposed_by AND at < now() - %(churn)s) FROM {schema}.audit_log WHERE plan_id = p.id)
    LIMIT %(batch)s));

-- name: scans
-- The last scan stays, so that a store whose scans stopped long ago does not look like a new one.
DELETE FROM {schema}.scans WHERE id = ANY (ARRAY(
    SELECT id FROM {schema}.scans
    WHERE started_at < now() - %(history)s AND id < (SELECT max(id) FROM {schema}.scans) LIMIT %(batch)s));

-- name: figures
DELETE FROM {schema}.registry_history WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.registry_history WHERE hour < now() - %(history)s LIMIT %(batch)s));

-- name: pieces
-- A scan that was killed leaves them behind. One that still runs does a removed piece itself.
DELETE FROM {schema}.pieces WHERE offered_at < now() - interval '6 hours';

-- name: begin
-- The locks in this package assume that each statement sees what committed before it, whatever the role's default.
-- The idle limit frees them when a client freezes. A plan's intent must be on disk before its effect begins.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '2min';
SET LOCAL jit = off;
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: try_lock
SELECT pg_try_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: stay_open
SET LOCAL idle_in_transaction_session_timeout = 0;

-- name: lift_transaction_timeout
SET LOCAL transaction_timeout = 0;

-- name: begin_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '1min';
SET LOCAL jit = off;

-- name: deferred_keys
SELECT n.nspname, c.conname FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
WHERE c.conrelid = ANY (%(tables)s::oid[]) AND c.contype = 'u' AND c.condeferred;

-- name: deferred_triggers
-- Those of any table, since one trigger may set off another. SET CONSTRAINTS reaches all of a schema that share a name.
SELECT n.nspname, c.conname FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
WHERE (c.connamespace, c.conname) IN (SELECT connamespace, conname FROM pg_constraint WHERE contype = 't' AND condeferred)
  AND has_schema_privilege(n.oid, 'USAGE') AND NOT pg_is_other_temp_schema(n.oid)
GROUP BY n.nspname, c.conname HAVING bool_and(c.condeferred);

-- name: check_at_once
SET CONSTRAINTS {constraints} IMMEDIATE;

-- name: defer_again
SET CONSTRAINTS {constraints} DEFERRED;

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

-- name: store_exists
SELECT EXISTS (
    SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = 'migrations');

-- name: ratified
SELECT condition FROM {schema}.definitions WHERE ratified_at IS NOT NULL;

-- name: labels
SELECT code, group_by FROM {schema}.labels;
