-- name: record_worst
-- A stored count that is 65,000 behind is one unit, so the figures have a say too. Where a check could not finish and
-- found nothing, nothing is known, and a zero would pass for clean.
WITH units AS (
    SELECT registry_code AS code, sum(unit_count) AS count FROM {schema}.findings
    WHERE holds AND is_mismatch GROUP BY registry_code
), measured AS (
    SELECT r.code, r.fully_checked, greatest(
               sum(units.count), r.orphan + r.phantom,
               abs((r.details #>> '{{gap_parts,stored_count_less_rows}}')::bigint)) AS wrong
    FROM {schema}.registries r CROSS JOIN unnest(r.leaves || r.code) AS part (code)
    LEFT JOIN units ON units.code = part.code
    WHERE r.scanned_at = %(started_at)s GROUP BY r.code
)
UPDATE {schema}.registry_history h SET worst = m.wrong FROM measured m
WHERE h.code = m.code AND h.hour = date_trunc('hour', %(started_at)s::timestamptz, 'UTC')
  AND (m.wrong > 0 OR m.fully_checked) AND m.wrong > coalesce(h.worst, -1);

-- name: worst_by_day
SELECT code, array_agg(worst ORDER BY until) AS trend FROM {periods} GROUP BY code;

-- name: history
SELECT until, period.worst, counted, actual, orphan, phantom, counted - actual AS gap
FROM {periods} LEFT JOIN {schema}.registry_history last ON last.code = wanted.code AND last.hour = period.last_hour
ORDER BY until;
