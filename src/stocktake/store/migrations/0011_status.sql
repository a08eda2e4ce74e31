-- A rollup is no greener than its children, a part of a registry flags it, and only a site with a catalog ratifies.
-- Everything is replaced in place, so that a site's own views and grants stay.

CREATE OR REPLACE VIEW flagged_findings AS
SELECT f.id, coalesce_key, issue_key, condition, entity_type, scope, is_mismatch, urgency, holds, rechecked, summary,
       next_action, evidence, unit_count, units_kept, digest, last_ordinary_scan, planned_under, opened_at, escalated,
       archived_count, archived_until,
       condition || CASE WHEN d.applies AND d.status = 'LAW_DEFINITION_GAP' THEN '(unconfirmed)' ELSE '' END AS flag,
       registry_code, unfiled
FROM findings f LEFT JOIN definitions d USING (condition)
WHERE f.holds AND (f.rechecked OR f.archived_count IS NULL);

CREATE OR REPLACE VIEW registry_status AS
WITH RECURSIVE flagged AS (
    SELECT registry_code,
           array_agg(flag ORDER BY urgency, scope) AS flags,
           bool_or(is_mismatch) AS failed,
           bool_or(NOT is_mismatch OR condition = 'missing_table') AS explains_gaps,
           bool_and(rechecked) AS rechecked,
           (array_agg(next_action ORDER BY urgency, scope))[1] AS next_action
    FROM flagged_findings WHERE registry_code IS NOT NULL GROUP BY registry_code
), judged AS (
    -- `rank` is the place of the registry's own status among failed, unverified, stale and verified.
    SELECT r.*, f.flags, f.rechecked, f.next_action, is_stale,
           r.scanned_at IS NOT NULL AND NOT r.fully_checked AND f.explains_gaps IS NOT TRUE AS partly_checked,
           CASE WHEN f.failed THEN 1 WHEN f.flags IS NOT NULL OR NOT r.fully_checked THEN 2 WHEN is_stale THEN 3 ELSE 4
           END AS rank
    FROM registries r LEFT JOIN flagged f ON f.registry_code = r.code,
         LATERAL (SELECT coalesce(r.scanned_at + r.stale_after < now(), false) AS is_stale) age
), parts AS (
    -- A registry names one parent, but several rollups may sum it.
    SELECT rollup.code AS rollup, child.code AS part
    FROM registries rollup JOIN registries child ON child.parent_code = rollup.code WHERE rollup.model = 'rollup'
    UNION
    SELECT code, unnest(leaves) FROM registries
), inherited AS (
    SELECT code, rank FROM judged WHERE rank < 4
    UNION
    SELECT parts.rollup, inherited.rank FROM inherited JOIN parts ON parts.part = inherited.code
)
SELECT code, name, model, table_name, parent_code, composition_level, species, group_by,
       counted, actual, orphan, phantom, counted - actual AS gap,
       coalesce((ARRAY['failed', 'unverified', 'stale'])[worst.rank], 'verified') AS verification_status,
       coalesce(flags, '{}') || array_remove(ARRAY[
           CASE WHEN NOT rechecked THEN 'not_rechecked' END,
           CASE WHEN partly_checked THEN 'partly_checked' END,
           CASE WHEN scanned_at IS NULL THEN 'never_scanned' END,
           CASE WHEN is_stale THEN 'stale' END], NULL) AS warning_flags,
       coalesce(next_action, CASE
           WHEN scanned_at IS NULL THEN 'Run `stocktake scan`.'
           WHEN is_stale THEN 'Scans have stopped. Start `stocktake worker`, or mend the job that runs them.'
           WHEN partly_checked THEN 'Fix the registry or source that this one depends on, then scan again.'
           WHEN worst.rank IS NOT NULL THEN 'See the registries below it.'
       END) AS next_action,
       model <> 'rollup' AS is_leaf,
       EXISTS (SELECT FROM pins p WHERE p.code = judged.code AND p.removed_at IS NULL) AS pinned,
       scanned_at, is_stale, details, every, cost
FROM judged LEFT JOIN (SELECT code, min(rank) AS rank FROM inherited GROUP BY code) worst USING (code);

CREATE OR REPLACE FUNCTION phantom_status() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT CASE WHEN applies AND status <> 'RATIFIED' THEN 'PIVOT_MISSING' ELSE 'RATIFIED' END
    FROM definitions WHERE condition = 'phantom'
$$;

CREATE OR REPLACE FUNCTION fn_count_integrity_check() RETURNS TABLE (code text, ok boolean, reason text)
LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off AS $$
    SELECT code, verification_status = 'verified',
           concat_ws(': ', verification_status, nullif(array_to_string(warning_flags, ', '), ''))
    FROM registry_status
    UNION ALL
    SELECT scope, false,
           concat_ws(', ', string_agg(flag, ', ' ORDER BY urgency), CASE WHEN NOT bool_and(rechecked) THEN 'not_rechecked' END)
    FROM flagged_findings f
    WHERE archived_count IS NULL AND NOT EXISTS (SELECT FROM registries r WHERE r.code = f.registry_code)
    GROUP BY scope
    UNION ALL
    SELECT '(issues)', false, 'could not be filed: ' || string_agg(coalesce_key, ', ' ORDER BY coalesce_key)
    FROM flagged_findings WHERE unfiled IS NOT NULL HAVING count(*) > 0
    UNION ALL
    SELECT '(scans)', false, 'no scan is recorded' WHERE NOT EXISTS (SELECT FROM scans)
    UNION ALL
    SELECT '(scans)', false, 'stale: the checks that belong to no registry have not run in time'
    FROM site_checks WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
    UNION ALL
    SELECT '(jobs)', false, 'dead jobs: ' || count(*) || '; see `stocktake events dead`'
    FROM procrastinate_jobs WHERE status = 'failed' HAVING count(*) > 0
$$;
