-- name: purgeable
SELECT p.id AS plan_id, f.coalesce_key AS place, p.finished_at, count(*) AS files,
       sum((u.detail ->> 'size')::bigint)::bigint AS bytes
FROM {schema}.plans p
JOIN {schema}.findings f ON f.id = p.finding_id
JOIN {schema}.plan_units u ON u.plan_id = p.id AND u.state = 'done'
WHERE p.action = 'quarantine' AND p.status IN ('applied', 'failed') AND p.undo_by IS NULL
  AND p.finished_at <= now() - %(age)s
GROUP BY p.id, f.coalesce_key ORDER BY p.id;

-- name: folders
-- These are purged as plans, or not yet.
SELECT id || '-' || token FROM {schema}.plans WHERE action = 'quarantine' OR status = 'approved' OR undo_by IS NOT NULL;
