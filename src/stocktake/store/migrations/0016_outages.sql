-- An outage hides no archived mismatch, and the advice for an overdue scan fits its cause.
-- The views are replaced in place, so that a site's own views and grants stay.

-- An archived finding that was not checked again leaves the surface only if its check was removed.
CREATE OR REPLACE VIEW flagged_findings AS
SELECT f.id, coalesce_key, issue_key, condition, entity_type, scope, is_mismatch, urgency, holds, rechecked, summary,
       next_action, evidence, unit_count, units_kept, digest, last_ordinary_scan, planned_under, opened_at, escalated,
       archived_count, archived_until,
       condition || CASE WHEN d.applies AND d.status = 'LAW_DEFINITION_GAP' THEN '(unconfirmed)' ELSE '' END AS flag,
       registry_code, unfiled, f.severity
FROM findings f LEFT JOIN definitions d USING (condition)
WHERE f.holds AND (
    f.rechecked OR f.archived_count IS NULL
    OR EXISTS (SELECT FROM registries r WHERE r.code = f.registry_code AND NOT r.fully_checked)
    OR EXISTS (
        SELECT FROM findings outage
        WHERE outage.holds AND outage.rechecked AND outage.coalesce_key IN (
            'unverifiable:watched-database', 'unverifiable:' || f.scope, 'unverifiable:' || f.registry_code)));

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
           WHEN EXISTS (SELECT FROM findings WHERE coalesce_key = 'unverifiable:watched-database' AND holds)
                AND EXISTS (SELECT FROM scans WHERE finished_at + stale_after >= now())
               THEN 'Scans cannot read the database. Mend what keeps them from it.'
           WHEN scanned_at IS NULL THEN 'Run `stocktake scan`.'
           WHEN is_stale AND EXISTS (SELECT FROM procrastinate_workers WHERE last_heartbeat > now() - interval '15s')
               THEN 'Its scan is overdue. A worker is running, and its log says what holds it up.'
           WHEN is_stale THEN 'Scans have stopped. Start `stocktake worker`, or mend the job that runs them.'
           WHEN partly_checked THEN 'Fix the registry or source that this one depends on, then scan again.'
           WHEN worst.rank IS NOT NULL THEN 'See the registries below it.'
       END) AS next_action,
       model <> 'rollup' AS is_leaf,
       EXISTS (SELECT FROM pins p WHERE p.code = judged.code AND p.removed_at IS NULL) AS pinned,
       scanned_at, is_stale, details, every, cost
FROM judged LEFT JOIN (SELECT code, min(rank) AS rank FROM inherited GROUP BY code) worst USING (code);
