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
