-- name: remember
WITH configured AS (
    SELECT * FROM jsonb_to_recordset(%(webhooks)s::jsonb) AS configured (name text, conditions text[])
), removed AS (
    DELETE FROM {schema}.webhooks WHERE name NOT IN (SELECT name FROM configured)
)
INSERT INTO {schema}.webhooks SELECT * FROM configured EXCEPT SELECT * FROM {schema}.webhooks
ON CONFLICT (name) DO UPDATE SET conditions = excluded.conditions;

-- name: finding
SELECT condition, coalesce_key FROM {schema}.findings WHERE id = %(id)s;

-- name: interested
SELECT name FROM {schema}.webhooks WHERE conditions IS NULL OR %(condition)s = ANY (conditions) ORDER BY name;
