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
