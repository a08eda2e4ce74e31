-- name: offer
COPY {schema}.pieces (scan_id, name, work, meant_for, instructions) FROM STDIN;

-- name: with_helpers
SELECT name, result IS NOT NULL AS is_done FROM {schema}.pieces
WHERE scan_id = %(scan)s AND (result IS NOT NULL OR taken_by IN (
    SELECT d.subject FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
    WHERE j.status = 'doing'));

-- name: collect
DELETE FROM {schema}.pieces WHERE scan_id = %(scan)s AND name = %(name)s RETURNING result;

-- name: withdraw
DELETE FROM {schema}.pieces
WHERE scan_id = %(scan)s AND name = %(name)s AND result IS NULL AND NOT EXISTS (
    SELECT FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
    WHERE j.status = 'doing' AND d.subject = taken_by);

-- name: is_there
SELECT EXISTS (SELECT FROM {schema}.pieces WHERE scan_id = %(scan)s AND name = %(name)s);

-- name: free
SELECT name FROM {schema}.pieces
WHERE scan_id = %(scan)s AND work = %(work)s AND result IS NULL AND coalesce(taken_by = %(subject)s, true)
  AND coalesce(meant_for = %(meant_for)s::integer, true)
ORDER BY name;

-- name: take
UPDATE {schema}.pieces SET taken_by = %(subject)s
WHERE scan_id = %(scan)s AND name = %(name)s AND result IS NULL AND coalesce(taken_by = %(subject)s, true)
RETURNING instructions;

-- name: deliver
UPDATE {schema}.pieces SET result = %(result)s WHERE scan_id = %(scan)s AND name = %(name)s AND result IS NULL;
