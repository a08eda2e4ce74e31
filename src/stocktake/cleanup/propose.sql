-- name: unfinished
SELECT id FROM {schema}.plans WHERE finding_id = %(finding_id)s AND (status = 'approved' OR undo_by IS NOT NULL) LIMIT 1;

-- name: turned_down
SELECT DISTINCT u.unit FROM {schema}.plans p JOIN {schema}.plan_units u ON u.plan_id = p.id
WHERE p.finding_id = %(finding_id)s AND p.action = %(action)s
  AND (p.status IN ('rejected', 'undone') OR p.undo_by IS NOT NULL);

-- name: pending
SELECT id, digest, asked_for FROM {schema}.plans
WHERE finding_id = %(finding_id)s AND action = %(action)s AND status = 'pending' FOR NO KEY UPDATE;

-- name: step_aside
UPDATE {schema}.plans SET status = 'superseded' WHERE id = %(id)s;

-- name: insert
INSERT INTO {schema}.plans (
    finding_id, action, description, preview, target, digest, unit_count, left_out, bytes, removes, scope_size,
    is_large, undoable, asked_for, proposed_by)
VALUES (%(finding_id)s, %(action)s, %(description)s, %(preview)s, %(target)s, %(digest)s, %(unit_count)s,
        %(left_out)s, %(bytes)s, %(removes)s, %(scope_size)s, %(is_large)s, %(undoable)s, %(asked_for)s,
        %(proposed_by)s)
RETURNING id;

-- name: copy_units
COPY {schema}.plan_units (plan_id, position, unit, change, detail) FROM STDIN;

-- name: supersede
WITH retired AS (UPDATE {schema}.plans SET status = 'superseded', outcome = %(reason)s WHERE id = %(id)s)
DELETE FROM {schema}.plan_units WHERE plan_id = %(id)s;
