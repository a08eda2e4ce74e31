-- name: offer
COPY {schema}.pieces (scan_id, name, work, meant_for, instructions) FROM STDIN;

-- name: with_helpers
SELECT name, result IS NOT NULL AS is_done FROM {schema}.pieces
WHERE scan_id = %(scan)s AND ({is_with_a_helper});

-- name: collect
DELETE FROM {schema}.pieces WHERE scan_id = %(scan)s AND name = %(name)s RETURNING result;

-- name: withdraw
DELETE FROM {schema}.pieces
WHERE scan_id = %(scan)s AND name = %(name)s AND ({is_with_a_helper}) IS NOT TRUE;

-- name: is_there
SELECT EXISTS (SELECT FROM {schema}.pieces WHERE scan_id = %(scan)s AND name = %(name)s);

-- name: free
SELECT name FROM {schema}.pieces
WHERE scan_id = %(scan)s AND work = %(work)s AND taken_by IS NULL
  AND coalesce(meant_for = %(meant_for)s::integer, true)
ORDER BY name;

-- name: take
UPDATE {schema}.pieces SET taken_by = %(subject)s, taken_at = now()
WHERE scan_id = %(scan)s AND name = %(name)s AND taken_by IS NULL
RETURNING instructions;

-- name: deliver
UPDATE {schema}.pieces SET result = %(result)s WHERE scan_id = %(scan)s AND name = %(name)s;

-- name: forgive_scans
-- A scan that died has nothing left to do once a later one of the same registries has finished.
DELETE FROM {schema}.procrastinate_jobs
WHERE task_name = 'scan' AND status = 'failed' AND (args ->> 'every_seconds')::float = %(every_seconds)s;

-- name: resting
-- Half an interval of slack, because a scan starts a moment after it was due. What could not be checked never rests.
SELECT code FROM {schema}.registries
WHERE fully_checked AND every > %(every)s AND scanned_at + every - %(every)s / 2 > now();

-- name: unfiled
SELECT coalesce_key, unfiled FROM {schema}.findings WHERE holds AND unfiled IS NOT NULL ORDER BY coalesce_key;

-- name: claim_due_time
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
    SELECT id FROM {schema}.procrastinate_workers
    WHERE last_heartbeat < now() - %(silence)s AND id IS DISTINCT FROM %(own_id)s))
FOR UPDATE OF j SKIP LOCKED;

-- name: requeue
SELECT {schema}.procrastinate_retry_job_v2(%(id)s, now() + %(delay)s, NULL, NULL, NULL);

-- name: mark_dead
SELECT {schema}.procrastinate_finish_job_v1(%(id)s, 'failed', false);

-- name: note_failure
UPDATE {schema}.job_details SET last_error = %(reason)s, failed_at = now() WHERE job_id = %(id)s;

-- name: seconds_of_rest
-- Until a scan is due. While one is running past its interval, its end is looked for every second.
SELECT CASE WHEN EXISTS (
        SELECT FROM {schema}.procrastinate_jobs j LEFT JOIN {schema}.procrastinate_workers w ON w.id = j.worker_id
        WHERE j.status = 'doing' AND coalesce(w.last_heartbeat < now() - %(silence)s, true)) THEN 0
    ELSE min(CASE
        WHEN due_at > now() THEN extract(epoch FROM due_at - now())::float
        WHEN EXISTS (
            SELECT FROM {schema}.procrastinate_jobs
            WHERE status IN ('todo', 'doing') AND task_name = 'scan'
              AND (args ->> 'every_seconds')::float = extract(epoch FROM every)::float) THEN 1
        ELSE 0 END) END
FROM unnest(%(intervals)s::interval[]) AS wanted (every) LEFT JOIN {schema}.schedules USING (every);

-- name: heartbeat
SELECT {schema}.procrastinate_update_heartbeat_v1(%(id)s)::text;

-- name: now
SELECT now();

-- name: has_due_job
SELECT EXISTS (
    SELECT FROM {schema}.procrastinate_jobs j
    WHERE j.status = 'todo' AND coalesce(j.scheduled_at <= now(), true) AND coalesce(j.queue_name = ANY (%(queues)s::varchar[]), true)
      AND (j.lock IS NULL OR j.id = (
          SELECT min(id) FROM {schema}.procrastinate_jobs WHERE lock = j.lock AND status IN ('todo', 'doing'))));

-- name: has_doubtful_job
SELECT EXISTS (
    SELECT FROM {schema}.procrastinate_jobs j LEFT JOIN {schema}.procrastinate_workers w ON w.id = j.worker_id
    WHERE j.status = 'doing' AND coalesce(w.last_heartbeat < %(since)s, true));
