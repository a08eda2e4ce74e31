-- name: unverifiable
-- A finding that names units is about the content of those files alone.
SELECT summary FROM {schema}.findings
WHERE holds AND condition = 'unverifiable' AND units_kept = 0 AND scope = ANY (%(scopes)s) LIMIT 1;

-- name: server
SELECT pg_is_in_recovery(), pg_postmaster_start_time();

-- name: batch
SELECT unit, change, detail, saved, position, result FROM {schema}.plan_units
WHERE plan_id = %(id)s AND state = %(state)s AND position > %(after)s ORDER BY position LIMIT %(size)s;

-- name: lock_if_approved
SELECT id FROM {schema}.plans WHERE id = %(id)s AND status = 'approved' AND undo_by IS NULL FOR NO KEY UPDATE;

-- name: write
UPDATE {schema}.plan_units u SET state = new.state, saved = new.saved, note = new.note, result = new.result
FROM jsonb_to_recordset(%(units)s::jsonb) AS new (position integer, state text, saved jsonb, note text, result text)
WHERE u.plan_id = %(id)s AND u.position = new.position;

-- name: note_purge
UPDATE {schema}.plans
SET undoable = EXISTS (SELECT FROM {schema}.plan_units WHERE plan_id = %(id)s AND state IN ('done', 'started'))
WHERE id = %(id)s;

-- name: finding
SELECT finding_id FROM {schema}.plans WHERE id = %(id)s;

-- name: governed_counts
SELECT f.scope, u.unit
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id JOIN {schema}.plan_units u ON u.plan_id = p.id
WHERE f.holds AND f.condition IN ('drift', 'phantom', 'rollup_mismatch')
  AND (p.id = %(id)s OR (p.status IN ('rejected', 'undone') AND p.proposed_at >= coalesce(f.resolved_at, '-infinity')));

-- name: calling
UPDATE {schema}.plans SET call_transaction = %(transaction)s WHERE id = %(id)s;

-- name: note
UPDATE {schema}.plans SET outcome = %(outcome)s WHERE id = %(id)s AND status = 'approved';

-- name: finish
UPDATE {schema}.plans
SET status = %(status)s, outcome = %(outcome)s, finished_at = now(),
    finished_after_scan = (SELECT last_value FROM {schema}.scan_numbers),
    unconfirmed = unconfirmed OR %(claims)s,
    effect_due_at = CASE WHEN %(delay)s > interval '0' THEN now() + %(delay)s END,
    undo_by = CASE WHEN %(status)s <> 'undone' THEN undo_by END
WHERE id = %(id)s;

-- name: first_failure
SELECT note FROM {schema}.plan_units WHERE plan_id = %(id)s AND state = 'failed' ORDER BY position LIMIT 1;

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

-- name: unfinished
SELECT id FROM {schema}.plans WHERE finding_id = %(finding_id)s AND (status = 'approved' OR undo_by IS NOT NULL) LIMIT 1;

-- name: turned_down
-- A rejection lasts until its issue resolves. So does an undo, which usually comes after a resolution and reopens it.
-- A unit on which the site still has time to act is not proposed again either.
SELECT DISTINCT u.unit
FROM {schema}.plans p JOIN {schema}.plan_units u ON u.plan_id = p.id JOIN {schema}.findings f ON f.id = p.finding_id
WHERE p.finding_id = %(finding_id)s AND p.action = %(action)s
  AND (p.undo_by IS NOT NULL
       OR (p.status = 'rejected' AND p.decided_at >= coalesce(f.resolved_at, '-infinity'))
       OR (p.status = 'undone' AND p.finished_at >= coalesce(f.resolved_at, '-infinity'))
       OR (p.unconfirmed AND p.effect_due_at > now() AND u.state = 'done'));

-- name: pending
SELECT id, digest, asked_for, proposed_by, proposed_at FROM {schema}.plans
WHERE finding_id = %(finding_id)s AND action = %(action)s AND status = 'pending' FOR NO KEY UPDATE;

-- name: step_aside
UPDATE {schema}.plans SET status = 'superseded' WHERE id = %(id)s;

-- name: insert
INSERT INTO {schema}.plans (
    finding_id, action, description, preview, target, digest, unit_count, left_out, bytes, removes, scope_size,
    is_large, undoable, asked_for, proposed_by, options, match, large_reasons, unmendable, database_name, system_identifier)
VALUES (%(finding_id)s, %(action)s, %(description)s, %(preview)s, %(target)s, %(digest)s, %(unit_count)s,
        %(left_out)s, %(bytes)s, %(removes)s, %(scope_size)s, %(is_large)s, %(undoable)s, %(asked_for)s,
        %(proposed_by)s, %(options)s, %(match)s, %(large_reasons)s, %(unmendable)s, %(name)s, %(system_identifier)s)
RETURNING id;

-- name: copy_units
COPY {schema}.plan_units (plan_id, position, unit, change, detail) FROM STDIN;

-- name: copy_unmendable
COPY {schema}.unmendable_units (plan_id, position, unit, reason) FROM STDIN;

-- name: purgeable
SELECT p.id AS plan_id, f.coalesce_key AS place, p.finished_at, count(*) AS files,
       sum((u.detail ->> 'size')::bigint)::bigint AS bytes
FROM {schema}.plans p
JOIN {schema}.findings f ON f.id = p.finding_id
JOIN {schema}.plan_units u ON u.plan_id = p.id AND u.state = 'done'
WHERE p.action = 'quarantine' AND p.status IN ('applied', 'failed') AND p.undo_by IS NULL
  AND p.finished_at <= now() - %(age)s
GROUP BY p.id, f.coalesce_key ORDER BY p.id;

-- name: folders
-- These are purged as plans, or not yet.
SELECT id || '-' || token FROM {schema}.plans WHERE action = 'quarantine' OR status = 'approved' OR undo_by IS NOT NULL;

-- name: history
SELECT s.cause,
       coalesce((SELECT last_scan FROM {schema}.scopes WHERE scope = f.scope) > e.scan_id, false) AS scanned_since,
       coalesce(f.last_ordinary_scan >= e.scan_id AND f.last_ordinary_scan > coalesce(p.finished_after_scan, 0), false)
           AS seen_by_an_ordinary_scan,
       coalesce(p.status = 'failed', false) OR EXISTS (
           SELECT FROM {schema}.plans WHERE finding_id = f.id AND unconfirmed AND coalesce(effect_due_at <= now(), true))
           AS last_repair_failed,
       EXISTS (SELECT FROM {schema}.events
               WHERE finding_id = f.id AND event_type = 'label.classify' AND created_at >= f.opened_at) AS classified
FROM {schema}.findings f
LEFT JOIN LATERAL (
    SELECT scan_id FROM {schema}.events
    WHERE finding_id = f.id AND event_type IN ('issue_opened', 'count_integrity.changed') ORDER BY id DESC LIMIT 1
) e ON true
LEFT JOIN LATERAL (
    SELECT status, finished_after_scan FROM {schema}.plans
    WHERE finding_id = f.id AND finished_at >= f.opened_at ORDER BY finished_at DESC LIMIT 1
) p ON true
LEFT JOIN {schema}.scans s ON s.id = e.scan_id
WHERE f.id = %(finding_id)s;

-- name: ask_to_be_woken
UPDATE {schema}.findings SET planned_under = NULL WHERE id = %(finding_id)s;

-- name: needless
-- A plan that a person asked for outlives the archiving of its issue, but not its resolution.
SELECT id FROM {schema}.plans
WHERE finding_id = %(finding_id)s AND status = 'pending' AND NOT (asked_for AND %(holds)s) FOR NO KEY UPDATE;

-- name: held_back_plans
SELECT p.id FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id
WHERE p.status = 'approved' AND (%(scope)s::text IS NULL OR %(scope)s IN (f.scope, f.registry_code));

-- name: held_back_issues
SELECT coalesce_key FROM {schema}.findings
WHERE holds AND condition = ANY (%(conditions)s) AND (%(scope)s::text IS NULL OR %(scope)s IN (scope, registry_code));
