-- name: unconfirmed
SELECT p.id, p.action, p.finished_after_scan, f.coalesce_key, f.scope, f.entity_type, f.registry_code,
       coalesce(p.effect_due_at <= %(started_at)s, true) AS is_due
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id WHERE p.unconfirmed ORDER BY p.id;

-- name: claimed
SELECT u.unit, u.saved FROM {schema}.plan_units u JOIN {schema}.plans p ON p.id = u.plan_id
WHERE p.id = %(id)s AND p.status <> 'undone' AND u.state = 'done';

-- name: confirm
UPDATE {schema}.plans SET unconfirmed = false WHERE id = ANY (%(ids)s::bigint[]);
