-- name: plans
SELECT p.id, f.coalesce_key, p.unit_count AS count, f.condition, f.entity_type, f.scope AS entity_code, f.registry_code,
       p.finding_id, p.action, p.status, p.description, p.preview, p.target, p.options, p.match, p.left_out,
       p.unmendable, p.bytes, p.removes, p.scope_size, p.is_large, p.large_reasons, p.allow_large, p.undoable, p.token, p.asked_for,
       p.proposed_by, p.proposed_at, p.decided_by, p.decided_at, p.call_transaction, p.finished_at, p.effect_due_at,
       p.unconfirmed, p.undo_by, p.outcome,
       p.status = 'undone' AND EXISTS (
           SELECT FROM {schema}.plan_units WHERE plan_id = p.id AND state IN ('done', 'started', 'purged')
       ) AS is_partly_undone,
       CASE WHEN p.status = 'approved' OR p.undo_by IS NOT NULL THEN (
           SELECT min(CASE j.status WHEN 'failed' THEN 'dead' ELSE 'retrying' END)
           FROM {schema}.job_details d JOIN {schema}.procrastinate_jobs j ON j.id = d.job_id
           WHERE d.subject = 'plan ' || p.id AND j.status <> 'succeeded' AND (j.status = 'failed' OR d.failed_at IS NOT NULL)
             -- What failed before the undo was asked for was no attempt to undo.
             AND NOT EXISTS (SELECT FROM {schema}.audit_log
                             WHERE plan_id = p.id AND act = 'asked for undo' AND at > d.failed_at)
       ) END AS job_trouble
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id
WHERE (%(id)s::bigint IS NULL OR p.id = %(id)s)
  AND (%(status)s::text IS NULL OR p.status = %(status)s)
  AND (%(finding_id)s::bigint IS NULL OR p.finding_id = %(finding_id)s)
ORDER BY %(pending_first)s AND p.status = 'pending' DESC, p.id DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: count_by_status
SELECT status, count(*) FROM {schema}.plans GROUP BY status;

-- name: lock
SELECT FROM {schema}.plans WHERE id = %(id)s FOR NO KEY UPDATE;

-- name: units
SELECT position, unit, CASE WHEN state IN ('done', 'restored', 'purged') THEN coalesce(result, change) ELSE change END AS change,
       change AS planned_change, state, note, CASE WHEN state = 'done' THEN saved -> 'row' END AS row
FROM {schema}.plan_units
WHERE plan_id = %(id)s AND position > %(after)s ORDER BY position LIMIT %(limit)s;

-- name: unmendable
SELECT unit AS name, reason AS detail FROM {schema}.unmendable_units
WHERE plan_id = %(id)s AND position > %(after)s ORDER BY position LIMIT %(limit)s;

-- name: states
SELECT state, count(*) FROM {schema}.plan_units WHERE plan_id = %(id)s GROUP BY state ORDER BY state;

-- name: trail
SELECT at, actor, act, note FROM {schema}.audit_log WHERE plan_id = %(id)s ORDER BY id;

-- name: log
INSERT INTO {schema}.audit_log (plan_id, actor, act, note) VALUES (%(id)s, %(actor)s, %(act)s, %(note)s);

-- name: decide
UPDATE {schema}.plans
SET status = %(status)s, decided_by = %(by)s, decided_at = now(), allow_large = %(allow_large)s, outcome = %(outcome)s
WHERE id = %(id)s;

-- name: request_undo
UPDATE {schema}.plans SET undo_by = %(by)s WHERE id = %(id)s;

-- name: supersede
WITH retired AS (UPDATE {schema}.plans SET status = 'superseded', outcome = %(reason)s WHERE id = %(id)s),
     unmendable AS (DELETE FROM {schema}.unmendable_units WHERE plan_id = %(id)s)
DELETE FROM {schema}.plan_units WHERE plan_id = %(id)s;

-- name: database
SELECT database_name AS name, system_identifier FROM {schema}.plans WHERE id = %(id)s AND database_name IS NOT NULL;
