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
