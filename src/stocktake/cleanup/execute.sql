-- name: note
UPDATE {schema}.plans SET outcome = %(outcome)s WHERE id = %(id)s AND status = 'approved';

-- name: finish
UPDATE {schema}.plans
SET status = %(status)s, outcome = %(outcome)s, finished_at = now(),
    finished_after_scan = (SELECT last_value FROM {schema}.scan_numbers),
    unconfirmed = unconfirmed OR %(claims)s,
    undo_by = CASE WHEN %(status)s <> 'undone' THEN undo_by END
WHERE id = %(id)s;
