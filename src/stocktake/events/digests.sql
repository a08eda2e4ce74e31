-- name: note_openings
-- Every opening starts out muted. A first one has never been told, so the next statement tells it at once.
INSERT INTO {schema}.mentions (finding_id, told_at, muted)
SELECT finding_id, '-infinity', true FROM {schema}.events WHERE scan_id = %(scan)s AND event_type = 'issue_opened'
ON CONFLICT (finding_id) DO UPDATE SET muted = true;

-- name: tell_openings
-- A reopening that was muted is told a day after the last mention, if it still holds.
WITH told AS (
    UPDATE {schema}.mentions m SET told_at = now(), muted = false, believed_open = true FROM {schema}.findings f
    WHERE f.id = m.finding_id AND m.muted AND m.told_at <= now() - %(quiet)s AND f.holds AND f.archived_count IS NULL
    RETURNING f.*
)
INSERT INTO {schema}.digest_items (scan_id, coalesce_key, change, condition, severity, summary, next_action, unit_count)
SELECT %(scan)s, coalesce_key, 'opened', condition, opening.severity, summary, next_action, unit_count
FROM told, LATERAL (
    SELECT severity FROM {schema}.events WHERE finding_id = told.id AND event_type = 'issue_opened'
    ORDER BY id DESC LIMIT 1) opening;

-- name: tell_the_rest
-- An escalation is always told. A resolution is not, if that is the last thing that people heard anyway.
INSERT INTO {schema}.digest_items (scan_id, coalesce_key, change, condition, severity, summary, next_action, unit_count)
SELECT e.scan_id, f.coalesce_key, CASE e.event_type WHEN 'issue_resolved' THEN 'resolved' ELSE 'escalated' END,
       f.condition, coalesce(lower(e.severity), 'warning'), f.summary, f.next_action, f.unit_count
FROM {schema}.events e
JOIN {schema}.findings f ON f.id = e.finding_id
LEFT JOIN {schema}.mentions m ON m.finding_id = f.id
WHERE e.scan_id = %(scan)s
  AND (e.event_type = 'count_integrity.escalated' OR (e.event_type = 'issue_resolved' AND m.believed_open IS NOT FALSE));

-- name: note_the_rest
UPDATE {schema}.mentions m SET believed_open = e.event_type <> 'issue_resolved', muted = false
FROM {schema}.events e
WHERE e.finding_id = m.finding_id AND e.scan_id = %(scan)s AND e.event_type IN ('issue_resolved', 'count_integrity.escalated');

-- name: announce
UPDATE {schema}.digest_items SET announced_by = %(scan)s WHERE announced_by IS NULL;

-- name: destinations
SELECT name, min_severity FROM {schema}.subscribers WHERE kind = 'notify' ORDER BY name;

-- name: items
SELECT coalesce_key, change, condition, severity, summary, next_action, unit_count, scan.finished_at
FROM {schema}.digest_items item JOIN {schema}.scans scan ON scan.id = announced_by
WHERE announced_by = %(scan)s AND severity = ANY (%(severities)s) ORDER BY coalesce_key, scan_id;
