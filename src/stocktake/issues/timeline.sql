-- name: timeline
-- Changes that follow one another have the same number of other events before them.
WITH numbered AS (
    SELECT id, created_at, unit_count, event_type = 'count_integrity.changed' AS is_change,
           count(*) FILTER (WHERE event_type <> 'count_integrity.changed') OVER (ORDER BY id) AS others
    FROM {schema}.events WHERE finding_id = %(finding)s
), runs AS (
    SELECT max(id) AS id, count(*) AS times, min(created_at) AS since, max(unit_count) AS highest_count
    FROM numbered GROUP BY others, is_change
)
SELECT event_type, times, since, created_at AS at, unit_count AS count, highest_count, severity, actor, note
FROM runs JOIN {schema}.events USING (id) ORDER BY id DESC;
