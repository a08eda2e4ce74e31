-- name: stored
-- The caller holds the issue lock, so these rows keep their places until it deletes them.
SELECT ctid::text, unit FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: delete
DELETE FROM {schema}.issue_units WHERE ctid = ANY (%(places)s::tid[]);

-- name: copy
COPY {schema}.issue_units (finding_id, unit) FROM STDIN;

-- name: analyze
-- Until autovacuum comes round, the planner would take the list for a short one, and sort all of it for each page.
ANALYZE (SKIP_LOCKED) {schema}.issue_units;

-- name: forget
DELETE FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: first
SELECT unit FROM {schema}.issue_units WHERE finding_id = %(finding)s
ORDER BY {schema}.unit_order(unit) COLLATE "C" LIMIT %(limit)s;

-- name: page
-- WITH TIES keeps units that sort alike on one page.
SELECT unit, {schema}.unit_order(unit) COLLATE "C" AS place FROM {schema}.issue_units
WHERE finding_id = %(finding)s AND {schema}.unit_order(unit) COLLATE "C" >= %(after)s
ORDER BY place FETCH FIRST (%(limit)s) ROWS WITH TIES;

-- name: unchanged
SELECT id FROM {schema}.findings WHERE id = %(finding_id)s AND digest = %(digest)s AND holds = %(holds)s;
