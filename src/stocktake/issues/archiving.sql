-- name: archive
WITH noted AS (
    UPDATE {schema}.findings
    SET archived_count = unit_count,
        archived_until = coalesce(%(until)s, CASE WHEN archived_until > now() THEN archived_until END)
    WHERE id = %(id)s AND coalesce(%(until)s::timestamptz > now(), true)
    RETURNING issue_key
)
UPDATE {issues} SET status = 'archived' WHERE source = {source} AND coalesce_key = (SELECT issue_key FROM noted);

-- name: unarchive
WITH noted AS (
    UPDATE {schema}.findings SET archived_count = NULL, archived_until = NULL WHERE id = %(id)s RETURNING issue_key
)
UPDATE {issues} SET status = 'open' WHERE source = {source} AND coalesce_key = (SELECT issue_key FROM noted);

-- name: last_decision
SELECT * FROM (
    SELECT actor, note, created_at FROM {schema}.events
    WHERE finding_id = %(id)s AND event_type IN ('issue_opened', 'issue_resolved', 'issue_archived')
    ORDER BY id DESC LIMIT 1) last
WHERE actor IS NOT NULL;
