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
