-- Each finding's severity, what people last heard of it, and the scans that the store refused.

-- In Stocktake's own words. An adopted issue table may hold the site's.
ALTER TABLE findings ADD severity text NOT NULL DEFAULT 'warning';
UPDATE findings f SET severity = last.severity
FROM (
    SELECT DISTINCT ON (finding_id) finding_id, severity FROM events
    WHERE event_type IN ('issue_opened', 'count_integrity.escalated') AND severity IN ('info', 'warning', 'high', 'critical')
    ORDER BY finding_id, id DESC) last
WHERE last.finding_id = f.id;

-- "Mention" has come to mean a value that names a file.
ALTER TABLE mentions RENAME TO last_told;
ALTER TABLE last_told ADD told_count bigint, ADD told_severity text;
UPDATE last_told m
SET told_severity = f.severity,
    told_count = coalesce((
        SELECT unit_count FROM digest_items WHERE coalesce_key = f.coalesce_key AND change <> 'resolved'
        ORDER BY scan_id DESC LIMIT 1), f.unit_count)
FROM findings f WHERE f.id = m.finding_id;

ALTER TABLE digest_items
    DROP announced_by,  -- each scan announces its own items
    ADD earlier_count bigint,  -- what people had last heard, for an issue that has grown
    ADD names_units boolean NOT NULL DEFAULT true;

-- A row stays until a later scan of its scope has been recorded.
CREATE TABLE unrecorded_scopes (
    scope text PRIMARY KEY,
    scan_id bigint NOT NULL,
    reason text NOT NULL
);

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
    (SELECT '(scans)', false, 'a scan could not be recorded: ' || reason FROM unrecorded_scopes ORDER BY scan_id DESC LIMIT 1)
    UNION ALL
    SELECT '(scans)', false, 'stale: the checks that belong to no registry have not run in time'
    FROM site_checks WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
    UNION ALL
    SELECT '(jobs)', false, 'dead jobs: ' || count(*) || '; see `stocktake events dead`'
    FROM procrastinate_jobs WHERE status = 'failed' HAVING count(*) > 0
$$;
