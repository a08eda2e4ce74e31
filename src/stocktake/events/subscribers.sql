-- name: remember
WITH configured AS (
    SELECT * FROM jsonb_populate_recordset(NULL::{schema}.subscribers, %(subscribers)s::jsonb)
), removed AS (
    DELETE FROM {schema}.subscribers WHERE %(forget)s AND (kind, name) NOT IN (SELECT kind, name FROM configured)
)
INSERT INTO {schema}.subscribers SELECT * FROM configured EXCEPT SELECT * FROM {schema}.subscribers
ON CONFLICT (kind, name) DO UPDATE SET conditions = excluded.conditions, min_severity = excluded.min_severity;

-- name: seen
UPDATE {schema}.findings f SET last_ordinary_scan = %(scan)s, planned_under = seen.digest
FROM unnest(%(keys)s::text[], %(digests)s::text[]) AS seen (coalesce_key, digest)
JOIN {schema}.findings before USING (coalesce_key)
WHERE f.id = before.id
RETURNING f.coalesce_key, before.planned_under IS DISTINCT FROM seen.digest AS is_due;

-- name: finding
SELECT condition, coalesce_key FROM {schema}.findings WHERE id = %(id)s;

-- name: interested
SELECT name FROM {schema}.subscribers
WHERE kind = 'webhook' AND (conditions IS NULL OR %(condition)s = ANY (conditions)) ORDER BY name;
