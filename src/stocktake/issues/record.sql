-- name: ticket
SELECT nextval(format('%%I.scan_numbers', %(schema)s::text)) AS scan_id, now() AS started_at;

-- name: has_scans
SELECT EXISTS (SELECT FROM {schema}.scans);

-- name: claim
INSERT INTO {schema}.scopes AS known (scope, last_scan) SELECT unnest(%(scopes)s::text[]), %(scan)s
ON CONFLICT (scope) DO UPDATE SET last_scan = excluded.last_scan WHERE known.last_scan < excluded.last_scan;

-- name: overtaken
SELECT scope FROM {schema}.scopes WHERE last_scan > %(scan)s;

-- name: doubt_registries
UPDATE {schema}.registries SET fully_checked = false WHERE fully_checked;

-- name: costs
SELECT code, cost FROM {schema}.registries WHERE cost IS NOT NULL;

-- name: define_registries
-- A registry that takes the place of the only one removed from its table has been renamed, and inherits its history.
WITH outline AS (
    SELECT * FROM jsonb_to_recordset(%(outlines)s::jsonb) AS outline (
        code text, name text, model text, "table" text, parent_code text, composition_level text, species text,
        group_by text, every interval, stale_after interval, leaves text[])
), removed AS (
    DELETE FROM {schema}.registries r WHERE NOT EXISTS (SELECT FROM outline WHERE outline.code = r.code)
    RETURNING code, table_name
), renamed AS (
    SELECT min(removed.code) AS old, min(outline.code) AS new
    FROM removed JOIN outline ON outline."table" = removed.table_name
    WHERE NOT EXISTS (SELECT FROM {schema}.registries r WHERE r.code = outline.code)
    GROUP BY table_name HAVING count(*) = 1
), inherited AS (
    INSERT INTO {schema}.registry_history (code, hour, counted, actual, orphan, phantom, worst)
    SELECT new, hour, counted, actual, orphan, phantom, worst FROM {schema}.registry_history JOIN renamed ON code = old
    ON CONFLICT DO NOTHING
)
INSERT INTO {schema}.registries (
    code, name, model, table_name, parent_code, composition_level, species, group_by, every, stale_after, leaves)
SELECT * FROM outline
EXCEPT
SELECT code, name, model, table_name, parent_code, composition_level, species, group_by, every, stale_after, leaves
FROM {schema}.registries
ON CONFLICT (code) DO UPDATE SET
    name = excluded.name, model = excluded.model, table_name = excluded.table_name,
    parent_code = excluded.parent_code, composition_level = excluded.composition_level, species = excluded.species,
    group_by = excluded.group_by, every = excluded.every, stale_after = excluded.stale_after,
    leaves = excluded.leaves;

-- name: measure_registries
-- The age of a figure counts from the start of its scan, which is when it was last known to be true.
WITH measured AS (
    UPDATE {schema}.registries r
    SET counted = f.counted, actual = f.actual, orphan = f.orphan, phantom = f.phantom,
        counted_is_stored = f.counted_is_stored, fully_checked = f.fully_checked,
        details = f.details, cost = coalesce(f.cost, r.cost), scanned_at = %(started_at)s
    FROM jsonb_to_recordset(%(figures)s::jsonb) AS f (
        code text, counted bigint, actual bigint, orphan bigint, phantom bigint,
        counted_is_stored boolean, fully_checked boolean, details jsonb, cost interval)
    WHERE r.code = f.code
    RETURNING r.code, date_trunc('hour', r.scanned_at, 'UTC'), r.counted, r.actual, r.orphan, r.phantom
)
INSERT INTO {schema}.registry_history AS h (code, hour, counted, actual, orphan, phantom) SELECT * FROM measured
ON CONFLICT (code, hour) DO UPDATE
SET counted = excluded.counted, actual = excluded.actual, orphan = excluded.orphan, phantom = excluded.phantom
WHERE h IS DISTINCT FROM excluded;

-- name: follow_leaves
-- A scan of some leaves keeps the sums above them in step. Their stored counts wait for their own scan, and the
-- orphans that the site itself reports stay.
UPDATE {schema}.registries r
SET counted = CASE WHEN r.counted_is_stored THEN r.counted ELSE sums.counted END,
    actual = sums.actual, phantom = sums.phantom,
    orphan = CASE WHEN sums.orphan IS NOT NULL THEN greatest(sums.orphan, (r.details ->> 'orphan_count')::bigint) END,
    details = jsonb_strip_nulls(jsonb_build_object('orphan_count', r.details -> 'orphan_count')),
    fully_checked = r.fully_checked AND num_nulls(sums.actual, sums.orphan, sums.phantom) = 0
FROM (
    SELECT rollup.code, {schema}.total(leaf.counted) AS counted, {schema}.total(leaf.actual) AS actual,
           {schema}.total(leaf.orphan) AS orphan, {schema}.total(leaf.phantom) AS phantom
    FROM {schema}.registries rollup, unnest(rollup.leaves) AS part (code) JOIN {schema}.registries leaf USING (code)
    WHERE rollup.scanned_at < %(started_at)s
    GROUP BY rollup.code HAVING bool_or(leaf.scanned_at = %(started_at)s)
) sums
WHERE r.code = sums.code;

-- name: definitions_apply
UPDATE {schema}.definitions SET applies = %(applies)s WHERE applies <> %(applies)s;

-- name: no_site_checks
DELETE FROM {schema}.site_checks;

-- name: site_checks
INSERT INTO {schema}.site_checks AS known (stale_after, scanned_at) VALUES (%(stale_after)s, %(scanned_at)s)
ON CONFLICT (one_row) DO UPDATE
SET stale_after = excluded.stale_after, scanned_at = coalesce(excluded.scanned_at, known.scanned_at);

-- name: severities
SELECT coalesce_key, severity FROM {schema}.findings WHERE holds;

-- name: not_rechecked
SELECT coalesce_key FROM {schema}.findings WHERE holds AND NOT rechecked AND archived_count IS NULL ORDER BY 1;

-- name: finish
INSERT INTO {schema}.scans (id, started_at, finished_at, complete, cause)
VALUES (%(scan_id)s, %(started_at)s, clock_timestamp(), %(complete)s, %(cause)s);

-- name: note_unrecorded
INSERT INTO {schema}.unrecorded_scopes AS known (scope, scan_id, reason)
SELECT DISTINCT unnest(%(scopes)s::text[]), %(scan)s::bigint, %(reason)s::text
ON CONFLICT (scope) DO UPDATE SET scan_id = excluded.scan_id, reason = excluded.reason WHERE known.scan_id < excluded.scan_id;

-- name: forget_unrecorded
-- No scan will come for a registry that has been removed.
DELETE FROM {schema}.unrecorded_scopes
WHERE scan_id < %(scan)s AND (
    scope = ANY (%(scopes)s) OR (scope <> ALL (%(others)s) AND scope NOT IN (SELECT code FROM {schema}.registries)));
