-- name: stored
-- The caller holds the issue lock, so these rows keep their places until it deletes them.
-- A time as JSON reads back the same, whatever the session's DateStyle.
SELECT ctid::text, unit, detail, coalesce(to_json(wrong_since) #>> '{{}}', '')
FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: unordered
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: now
SELECT to_json(now()) #>> '{{}}';

-- name: delete
DELETE FROM {schema}.issue_units WHERE ctid = ANY (%(places)s::tid[]);

-- name: copy_first
COPY {schema}.issue_units (finding_id, unit, detail) FROM STDIN;

-- name: copy_later
COPY {schema}.issue_units (finding_id, unit, detail, wrong_since) FROM STDIN;

-- name: analyze
-- Until autovacuum comes round, the planner would take the list for a short one, and sort all of it for each page.
ANALYZE (SKIP_LOCKED) {schema}.issue_units;

-- name: forget
DELETE FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: first
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s
ORDER BY {schema}.unit_order(unit) COLLATE "C" LIMIT %(limit)s;

-- name: page
-- WITH TIES keeps units that sort alike on one page.
SELECT unit, detail, {schema}.unit_order(unit) COLLATE "C" AS place FROM {schema}.issue_units
WHERE finding_id = %(finding)s AND {schema}.unit_order(unit) COLLATE "C" >= %(after)s
ORDER BY place FETCH FIRST (%(limit)s) ROWS WITH TIES;

-- name: unchanged
SELECT id FROM {schema}.findings WHERE id = %(finding_id)s AND digest = %(digest)s AND holds = %(holds)s;
