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
