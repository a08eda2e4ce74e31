-- name: defer
INSERT INTO {schema}.job_details (job_id, subscriber, subject, event_id)
SELECT unnest({schema}.procrastinate_defer_jobs_v1(ARRAY[
           ROW(%(queue)s, %(task)s, %(priority)s, %(line)s, NULL, %(arguments)s, NULL)
           ::{schema}.procrastinate_job_to_defer_v1])),
       %(subscriber)s, %(subject)s, %(event_id)s;

-- name: is_waiting
-- Only the newest job is asked about, by its key: statistics of a queue are too stale to plan a join by.
SELECT task_name = %(task)s AND status = 'todo' AND attempts = 0 FROM {schema}.procrastinate_jobs
WHERE id = (SELECT max(job_id) FROM {schema}.job_details WHERE subject = %(subject)s);

-- name: find
{jobs} WHERE j.id = %(id)s;

-- name: dead
{jobs} WHERE j.status = 'failed' ORDER BY j.id LIMIT %(limit)s OFFSET %(offset)s;

-- name: retrying
{jobs} WHERE j.status IN ('todo', 'doing') AND d.failed_at IS NOT NULL ORDER BY j.id LIMIT %(limit)s;

-- name: unfinished
-- A dead job is the one that a person must deal with, so it comes before any other.
{jobs} WHERE d.subject = %(subject)s AND j.task_name = %(task)s AND j.status <> 'succeeded'
ORDER BY j.status = 'failed' DESC, d.failed_at DESC NULLS LAST, j.id DESC LIMIT 1;

-- name: counts
SELECT count(*) FILTER (WHERE status = 'todo') AS waiting, count(*) FILTER (WHERE status = 'doing') AS running,
       count(*) FILTER (WHERE status = 'failed') AS dead
FROM {schema}.procrastinate_jobs;

-- name: live_workers
SELECT count(*) FROM {schema}.procrastinate_workers WHERE last_heartbeat > now() - %(silence)s;

-- name: of_events
{jobs} WHERE d.event_id = ANY (%(ids)s::bigint[]) ORDER BY j.id;

-- name: lock_dead
{jobs} WHERE j.id = %(id)s AND j.status = 'failed' FOR UPDATE OF j;

-- name: decide
INSERT INTO {schema}.job_decisions (job_id, subscriber, subject, act, actor)
SELECT job_id, subscriber, subject, %(act)s, %(by)s FROM {schema}.job_details WHERE job_id = %(id)s;

-- name: decisions
SELECT at, job_id, subscriber, subject, act, actor FROM {schema}.job_decisions
WHERE %(id)s::bigint IS NULL OR job_id = %(id)s ORDER BY id DESC LIMIT %(limit)s;

-- name: retry
SELECT {schema}.procrastinate_retry_job_v2(%(id)s, now(), NULL, NULL, NULL);

-- name: forget_attempts
UPDATE {schema}.procrastinate_jobs SET attempts = 0 WHERE id = %(id)s;

-- name: discard
-- A plan whose job is given up stops waiting, so that it can be undone, or asked to be undone, again.
WITH job AS (DELETE FROM {schema}.procrastinate_jobs WHERE id = %(id)s RETURNING (args ->> 'plan_id')::bigint AS plan_id),
released AS (
    UPDATE {schema}.plans
    SET undo_by = NULL, status = replace(status, 'approved', 'failed'), finished_at = coalesce(finished_at, now()),
        finished_after_scan = (SELECT last_value FROM {schema}.scan_numbers), outcome = 'Its dead job was discarded.'
    WHERE id = (SELECT plan_id FROM job) AND (status = 'approved' OR undo_by IS NOT NULL)
    RETURNING id
)
INSERT INTO {schema}.audit_log (plan_id, actor, act) SELECT id, %(by)s, 'job discarded' FROM released;
