-- name: note_openings
-- Every opening starts out muted. A first one has never been told, so the next statement tells it at once.
INSERT INTO {schema}.last_told (finding_id, told_at, muted)
SELECT finding_id, '-infinity', true FROM {schema}.events WHERE scan_id = %(scan)s AND event_type = 'issue_opened'
ON CONFLICT (finding_id) DO UPDATE SET muted = true;

-- name: note_unheard
-- An issue that opened before there was anyone to tell has grown once it is twice what it opened with.
INSERT INTO {schema}.last_told (finding_id, told_at, muted, believed_open, told_count, told_severity)
SELECT id, '-infinity', false, true, coalesce(opening.unit_count, f.unit_count), f.severity
FROM {schema}.findings f LEFT JOIN LATERAL (
    SELECT unit_count FROM {schema}.events WHERE finding_id = f.id AND event_type = 'issue_opened'
    ORDER BY id DESC LIMIT 1) opening ON true
WHERE holds AND unfiled IS NULL AND NOT EXISTS (SELECT FROM {schema}.last_told WHERE finding_id = f.id);

-- name: news
-- Each issue that has news, with the kind of news. What is worse than people last heard is told at once. Any other
-- reopening waits until a day after its last opening was told. A resolution is not told if it is the last thing that they heard.
WITH compared AS (
    SELECT f.*, m.muted, m.believed_open, m.told_at, m.told_count,
           f.holds AND f.archived_count IS NULL AND f.unfiled IS NULL AS is_open,
           f.unit_count >= 2 * m.told_count AS has_doubled,
           array_position(%(severities)s::text[], f.severity) > array_position(%(severities)s::text[], m.told_severity) AS is_graver,
           ARRAY(SELECT event_type FROM {schema}.events WHERE finding_id = f.id AND scan_id = %(scan)s) AS events
    FROM {schema}.findings f LEFT JOIN {schema}.last_told m ON m.finding_id = f.id
    WHERE f.holds OR f.id IN (SELECT finding_id FROM {schema}.events WHERE scan_id = %(scan)s)
), news AS (
    SELECT *, CASE
        WHEN 'issue_resolved' = ANY (events) THEN CASE WHEN believed_open IS NOT FALSE THEN 'resolved' END
        WHEN NOT is_open THEN NULL
        WHEN 'count_integrity.escalated' = ANY (events) THEN 'escalated'
        WHEN muted THEN CASE WHEN told_at <= now() - %(quiet)s OR has_doubled OR is_graver THEN 'opened' END
        WHEN has_doubled THEN 'grown'
        WHEN is_graver THEN 'escalated' END AS change
    FROM compared
), noted AS (
    UPDATE {schema}.last_told m
    SET muted = false, believed_open = news.change <> 'resolved', told_count = news.unit_count,
        told_severity = news.severity, told_at = CASE WHEN news.change = 'opened' THEN now() ELSE m.told_at END
    FROM news WHERE news.id = m.finding_id AND news.change IS NOT NULL
)
INSERT INTO {schema}.digest_items (
    scan_id, coalesce_key, change, condition, severity, summary, next_action, unit_count, earlier_count,
    names_units)
SELECT %(scan)s, coalesce_key, change, condition, severity, summary, next_action, unit_count,
       CASE WHEN change = 'grown' THEN told_count END,
       CASE WHEN holds THEN units_kept > 0 ELSE coalesce((
           SELECT names_units FROM {schema}.digest_items earlier WHERE earlier.coalesce_key = news.coalesce_key
           ORDER BY scan_id DESC LIMIT 1), condition <> 'unverifiable') END
FROM news WHERE change IS NOT NULL;

-- name: destinations
SELECT name, min_severity FROM {schema}.subscribers WHERE kind = 'notify' ORDER BY name;

-- name: items
SELECT coalesce_key, change, condition, severity, summary, next_action, unit_count, scan.finished_at, earlier_count,
       names_units
FROM {schema}.digest_items item JOIN {schema}.scans scan ON scan.id = scan_id
WHERE scan_id = %(scan)s AND severity = ANY (%(severities)s) ORDER BY coalesce_key;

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

-- name: remember
WITH configured AS (
    SELECT * FROM jsonb_populate_recordset(NULL::{schema}.subscribers, %(subscribers)s::jsonb)
), removed AS (
    DELETE FROM {schema}.subscribers WHERE %(forget)s AND (kind, name) NOT IN (SELECT kind, name FROM configured)
)
INSERT INTO {schema}.subscribers SELECT * FROM configured EXCEPT SELECT * FROM {schema}.subscribers
ON CONFLICT (kind, name) DO UPDATE SET conditions = excluded.conditions, min_severity = excluded.min_severity;

-- name: seen
UPDATE {schema}.findings f SET last_ordinary_scan = %(scan)s, planned_under = seen.digest
FROM unnest(%(keys)s::text[], %(digests)s::text[]) AS seen (coalesce_key, digest)
JOIN {schema}.findings before USING (coalesce_key)
WHERE f.id = before.id
RETURNING f.coalesce_key, before.planned_under IS DISTINCT FROM seen.digest AS is_due;

-- name: finding
SELECT condition, coalesce_key FROM {schema}.findings WHERE id = %(id)s;

-- name: interested
SELECT name FROM {schema}.subscribers
WHERE kind = 'webhook' AND (conditions IS NULL OR %(condition)s = ANY (conditions)) ORDER BY name;

-- name: log
INSERT INTO {schema}.events (
    event_type, ref_table, ref_id, outbox_id, finding_id, scan_id, unit_count, severity, actor, note)
VALUES (%(event_type)s, %(ref_table)s, %(ref_id)s, %(outbox_id)s, %(finding_id)s, %(scan_id)s, %(unit_count)s,
        %(severity)s, %(actor)s, %(note)s)
RETURNING id;

-- name: recent
{events} WHERE %(finding_id)s::bigint IS NULL OR e.finding_id = %(finding_id)s
ORDER BY e.id DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: outbox_find
{events} WHERE e.id = %(id)s;

-- name: count
SELECT count(*) FROM {schema}.events;
