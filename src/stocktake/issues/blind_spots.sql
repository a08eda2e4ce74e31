-- name: has_scans
SELECT EXISTS (SELECT FROM {schema}.scans);

-- name: results
-- A rollup's own row says nothing that its children do not.
SELECT code, scanned_at, stale_after, fully_checked FROM {schema}.registries WHERE model <> 'rollup'
UNION ALL
SELECT NULL, scanned_at, stale_after, true FROM {schema}.site_checks;

-- name: last_scan
SELECT id, started_at, finished_at, complete, now() - finished_at AS age, covered_everything, oldest_result_age
FROM (SELECT * FROM {schema}.scans ORDER BY id DESC LIMIT 1) scan, LATERAL (
    SELECT coalesce(bool_and(coalesce(scanned_at >= scan.started_at, false)), true) AS covered_everything,
           now() - min(scanned_at) AS oldest_result_age
    FROM ({results}) result
) results;

-- name: obstacles
SELECT coalesce_key, condition, scope, summary, unfiled, units_kept > 0 AS names_units FROM {schema}.flagged_findings
WHERE condition = 'unverifiable' OR unfiled IS NOT NULL ORDER BY urgency, scope;

-- name: taken_off_the_list
SELECT coalesce_key FROM {schema}.findings f
WHERE holds AND rechecked AND unfiled IS NULL AND NOT EXISTS (
    SELECT FROM {issues} i WHERE i.source = {source} AND i.coalesce_key = f.issue_key
      AND coalesce(lower(i.status::text), '') NOT IN ('resolved', 'closed') OFFSET 0)
ORDER BY urgency, scope;

-- name: doubted
-- A registry without a table or without any check has an issue of its own, and nothing is unknown about it.
SELECT code, now() - scanned_at AS age, coalesce(scanned_at + stale_after < now(), false) AS is_stale,
       EXISTS (SELECT FROM {schema}.scans WHERE finished_at + stale_after >= now()) AND EXISTS (
           SELECT FROM {schema}.findings WHERE holds AND coalesce_key = 'unverifiable:watched-database'
       ) AS is_out_of_reach
FROM ({results}) result
WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
   OR (NOT fully_checked AND code NOT IN (
       SELECT scope FROM {schema}.findings WHERE holds AND condition IN ('missing_table', 'unmonitored')))
ORDER BY code;

-- name: why_unrecorded
SELECT reason FROM {schema}.unrecorded_scopes ORDER BY scan_id DESC LIMIT 1;
