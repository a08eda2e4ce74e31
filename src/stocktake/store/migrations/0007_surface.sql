-- The status surface. Staleness is worked out when it is read, so that it shows even if Stocktake has died.

-- An archived finding stays flagged for as long as scans go on checking it.
CREATE VIEW flagged_findings AS
SELECT f.*, f.condition || CASE WHEN d.status = 'LAW_DEFINITION_GAP' THEN '(unconfirmed)' ELSE '' END AS flag
FROM findings f LEFT JOIN definitions d USING (condition)
WHERE f.holds AND (f.rechecked OR f.archived_count IS NULL);

CREATE VIEW registry_status AS
WITH flagged AS (
    SELECT scope,
           array_agg(flag ORDER BY urgency) AS flags,
           bool_or(is_mismatch) AS failed,
           bool_or(NOT is_mismatch OR condition = 'missing_table') AS explains_gaps,
           bool_and(rechecked) AS rechecked,
           (array_agg(next_action ORDER BY urgency))[1] AS next_action
    FROM flagged_findings WHERE entity_type = 'registry' GROUP BY scope
), judged AS (
    SELECT r.*, f.flags, f.failed, f.rechecked, f.next_action,
           r.scanned_at IS NOT NULL AND NOT r.fully_checked AND f.explains_gaps IS NOT TRUE AS partly_checked,
           coalesce(r.scanned_at + r.stale_after < now(), false) AS is_stale
    FROM registries r LEFT JOIN flagged f ON f.scope = r.code
)
SELECT code, name, model, table_name, parent_code, composition_level, species, group_by,
       counted, actual, orphan, phantom, counted - actual AS gap,
       CASE WHEN failed THEN 'failed'
            WHEN flags IS NOT NULL OR NOT fully_checked THEN 'unverified'
            WHEN is_stale THEN 'stale'
            ELSE 'verified' END AS verification_status,
       coalesce(flags, '{}') || array_remove(ARRAY[
           CASE WHEN NOT rechecked THEN 'not_rechecked' END,
           CASE WHEN partly_checked THEN 'partly_checked' END,
           CASE WHEN scanned_at IS NULL THEN 'never_scanned' END,
           CASE WHEN is_stale THEN 'stale' END], NULL) AS warning_flags,
       coalesce(next_action, CASE
           WHEN scanned_at IS NULL THEN 'Run a scan.'
           WHEN is_stale THEN 'Scans have stopped. Start the worker, or mend the job that runs them.'
           WHEN partly_checked THEN 'Fix the registry or source that this one depends on, then scan again.'
       END) AS next_action,
       model <> 'rollup' AS is_leaf,
       EXISTS (SELECT FROM pins p WHERE p.code = judged.code AND p.removed_at IS NULL) AS pinned,
       scanned_at, is_stale, details
FROM judged;

-- A total with an unmeasured part is itself unmeasured: a partial sum would pass for the whole.
CREATE FUNCTION add_figures(bigint, bigint) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1 + $2';
CREATE AGGREGATE total(bigint) (SFUNC = add_figures, STYPE = bigint, INITCOND = '0');

CREATE FUNCTION phantom_status() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT CASE status WHEN 'RATIFIED' THEN status ELSE 'PIVOT_MISSING' END FROM definitions WHERE condition = 'phantom'
$$;

CREATE VIEW registry_totals AS
SELECT composition_level, species, count(*) AS registries,
       total(counted) AS counted, total(actual) AS actual, total(orphan) AS orphan, total(phantom) AS phantom,
       total(gap) AS gap, phantom_status() AS phantom_status,
       count(*) FILTER (WHERE num_nulls(counted, actual, orphan, phantom) > 0) AS unmeasured
FROM registry_status WHERE is_leaf GROUP BY composition_level, species;

-- The same totals along one dimension at a time. The dimension 'all' has one row, the grand total.
CREATE VIEW registry_pivot AS
SELECT dimension, value, count(*) AS registries,
       total(counted) AS counted, total(actual) AS actual, total(orphan) AS orphan, total(phantom) AS phantom,
       total(gap) AS gap, phantom_status() AS phantom_status,
       count(*) FILTER (WHERE num_nulls(counted, actual, orphan, phantom) > 0) AS unmeasured
FROM registry_status, LATERAL (VALUES
    ('all', NULL), ('composition_level', composition_level), ('species', species), ('model', model),
    ('verification_status', verification_status)) AS dimensions (dimension, value)
WHERE is_leaf GROUP BY dimension, value;

CREATE FUNCTION fn_count_integrity_check() RETURNS TABLE (code text, ok boolean, reason text)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT code, verification_status = 'verified',
           concat_ws(': ', verification_status, nullif(array_to_string(warning_flags, ', '), ''))
    FROM registry_status
    UNION ALL
    SELECT scope, false,
           concat_ws(', ', string_agg(flag, ', ' ORDER BY urgency), CASE WHEN NOT bool_and(rechecked) THEN 'not_rechecked' END)
    FROM flagged_findings f
    WHERE archived_count IS NULL
      AND NOT (entity_type = 'registry' AND EXISTS (SELECT FROM registries r WHERE r.code = f.scope))
    GROUP BY scope
    UNION ALL
    SELECT '(scans)', false, 'no scan is recorded' WHERE NOT EXISTS (SELECT FROM scans)
    UNION ALL
    SELECT '(scans)', false, 'stale: the checks that belong to no registry have not run in time'
    FROM site_checks WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
    UNION ALL
    SELECT '(jobs)', false, 'dead jobs: ' || count(*) || '; see `stocktake events dead`'
    FROM procrastinate_jobs WHERE status = 'failed' HAVING count(*) > 0
$$;

-- From this table an outside watchdog learns what to call.
CREATE TABLE verification_contracts (
    code text PRIMARY KEY,
    function_name text NOT NULL,
    check_sql text NOT NULL,
    description text NOT NULL
);
INSERT INTO verification_contracts
SELECT 'count_integrity', name, format('SELECT code, ok, reason FROM %s()', name),
       'Passes when every row is ok. Fails when a count is wrong, a source is unreadable, or scans have stopped.'
FROM format('%I.fn_count_integrity_check', current_schema()) AS name;
