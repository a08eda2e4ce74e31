-- name: status_counts
SELECT coalesce(verification_status, 'all') AS status, count(*) FROM {schema}.registry_status
GROUP BY ROLLUP (verification_status);

-- name: registry
SELECT * FROM {schema}.registry_status WHERE code = %(code)s;

-- name: children
SELECT code, verification_status FROM {schema}.registry_status WHERE parent_code = %(code)s ORDER BY code;

-- name: days
-- The last reading of each 24 hours, counted back from now: one index probe each, however long the history is.
unnest(%(codes)s::text[]) AS wanted (code)
CROSS JOIN (SELECT now() - age * interval '24 hours' AS until FROM generate_series(0, %(days)s - 1) AS age) days
LEFT JOIN LATERAL (
    SELECT counted, actual, orphan, phantom FROM {schema}.registry_history h
    WHERE h.code = wanted.code AND hour <= until AND hour > until - interval '24 hours' ORDER BY hour DESC LIMIT 1
) reading ON true;

-- name: trends
SELECT code, array_agg(orphan + phantom ORDER BY until) AS trend FROM {days} GROUP BY code;

-- name: history
SELECT until, counted, actual, orphan, phantom, counted - actual AS gap FROM {days} ORDER BY until;
