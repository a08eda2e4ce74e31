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
