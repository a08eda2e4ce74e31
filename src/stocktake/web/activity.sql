-- name: plan_counts
SELECT status, count(*) FROM {schema}.plans GROUP BY status;

-- name: plans
{plans} WHERE %(status)s IN ('all', p.status)
ORDER BY p.status = 'pending' DESC, p.id DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: events
SELECT e.id, event_type, ref_table, ref_id, coalesce_key, e.unit_count AS count, severity, actor, note, created_at
FROM (SELECT * FROM {schema}.events ORDER BY id DESC LIMIT %(limit)s OFFSET %(offset)s) e
LEFT JOIN {schema}.findings f ON f.id = e.finding_id ORDER BY e.id DESC;

-- name: event_count
SELECT count(*) FROM {schema}.events;

-- name: job_counts
SELECT count(*) FILTER (WHERE status = 'todo') AS waiting, count(*) FILTER (WHERE status = 'doing') AS running,
       count(*) FILTER (WHERE status = 'failed') AS dead
FROM {schema}.procrastinate_jobs;

-- name: troubled
{jobs} WHERE j.status = 'todo' AND d.last_error IS NOT NULL AND j.attempts > 0 ORDER BY j.id LIMIT %(limit)s;

-- name: live_workers
SELECT count(*) FROM {schema}.procrastinate_workers WHERE last_heartbeat > now() - interval '1 minute';

-- name: pin
SELECT id, code, pinned_at, removed_at FROM {schema}.pins WHERE id::text = %(id)s;
