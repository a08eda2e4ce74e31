-- name: defer
INSERT INTO {schema}.job_details (job_id, subscriber, subject, event_id)
SELECT unnest({schema}.procrastinate_defer_jobs_v1(ARRAY[
           ROW('stocktake', %(task)s, %(priority)s, NULL, NULL, %(arguments)s, NULL)
           ::{schema}.procrastinate_job_to_defer_v1])),
       %(subscriber)s, %(subject)s, %(event_id)s;

-- name: is_waiting
SELECT EXISTS (
    SELECT FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
    WHERE d.subject = %(subject)s AND j.task_name = %(task)s AND j.status = 'todo' AND j.attempts = 0);

-- name: jobs
SELECT j.id, j.task_name AS task, d.subscriber, d.subject, d.event_id, j.attempts, d.created_at, d.last_error,
       d.failed_at, CASE WHEN j.status = 'todo' THEN j.scheduled_at END AS retry_at,
       CASE j.status WHEN 'todo' THEN 'waiting' WHEN 'doing' THEN 'running' WHEN 'succeeded' THEN 'done'
                     ELSE 'dead' END AS status
FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id;

-- name: dead
{jobs} WHERE j.status = 'failed' ORDER BY j.id LIMIT %(limit)s;

-- name: of_events
{jobs} WHERE d.event_id = ANY (%(ids)s::bigint[]) ORDER BY j.id;

-- name: lock_dead
SELECT id FROM {schema}.procrastinate_jobs WHERE id = %(id)s AND status = 'failed' FOR UPDATE;

-- name: retry
SELECT {schema}.procrastinate_retry_job_v2(%(id)s, now(), NULL, NULL, NULL);

-- name: forget_attempts
UPDATE {schema}.procrastinate_jobs SET attempts = 0 WHERE id = %(id)s;

-- name: discard
DELETE FROM {schema}.procrastinate_jobs WHERE id = %(id)s;
