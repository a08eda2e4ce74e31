-- name: claim_due_time
-- The NOT EXISTS on schedules keeps an idle worker from locking, and so writing, a row every second.
-- A scan that outlasts its interval is not joined by a second one.
INSERT INTO {schema}.schedules AS known (every, due_at)
SELECT %(every)s, now() + %(every)s
WHERE NOT EXISTS (SELECT FROM {schema}.schedules WHERE every = %(every)s AND due_at > now())
  AND NOT EXISTS (
      SELECT FROM {schema}.procrastinate_jobs
      WHERE status IN ('todo', 'doing') AND task_name = 'scan' AND (args ->> 'every_seconds')::float = %(seconds)s)
ON CONFLICT (every) DO UPDATE SET due_at = excluded.due_at WHERE known.due_at <= now()
RETURNING due_at;

-- name: stalled
-- Procrastinate's own test, under a row lock, so that two workers do not both count the attempt.
SELECT j.id, j.task_name, j.attempts FROM {schema}.procrastinate_jobs j
WHERE j.status = 'doing' AND (j.worker_id IS NULL OR j.worker_id IN (
    SELECT id FROM {schema}.procrastinate_workers WHERE last_heartbeat < now() - %(silence)s))
FOR UPDATE OF j SKIP LOCKED;

-- name: requeue
SELECT {schema}.procrastinate_retry_job_v2(%(id)s, now() + %(delay)s, NULL, NULL, NULL);

-- name: bury
SELECT {schema}.procrastinate_finish_job_v1(%(id)s, 'failed', false);

-- name: note_failure
UPDATE {schema}.job_details SET last_error = %(reason)s, failed_at = now() WHERE job_id = %(id)s;

-- name: prune
DELETE FROM {schema}.procrastinate_jobs j USING {schema}.job_details d
WHERE d.job_id = j.id AND j.status = 'succeeded' AND greatest(d.created_at, d.failed_at) < now() - %(age)s;

-- name: now
SELECT now();

-- name: has_work
SELECT EXISTS (
    SELECT FROM {schema}.procrastinate_jobs j LEFT JOIN {schema}.procrastinate_workers w ON w.id = j.worker_id
    WHERE (j.status = 'todo' AND coalesce(j.scheduled_at <= now(), true))
       OR (j.status = 'doing' AND coalesce(w.last_heartbeat < %(since)s, true)));
