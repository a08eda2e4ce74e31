-- name: plans
SELECT p.id, f.coalesce_key, p.unit_count AS count, f.condition, f.entity_type, f.scope AS entity_code, p.*
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id;

-- name: list
{plans}
WHERE (%(status)s::text IS NULL OR p.status = %(status)s)
  AND (%(finding_id)s::bigint IS NULL OR p.finding_id = %(finding_id)s)
ORDER BY p.id DESC LIMIT %(limit)s;

-- name: find
{plans} WHERE p.id = %(id)s;

-- name: lock
SELECT FROM {schema}.plans WHERE id = %(id)s FOR NO KEY UPDATE;

-- name: units
SELECT position, unit, change, state, note FROM {schema}.plan_units
WHERE plan_id = %(id)s AND position > %(after)s ORDER BY position LIMIT %(limit)s;

-- name: states
SELECT state, count(*) FROM {schema}.plan_units WHERE plan_id = %(id)s GROUP BY state ORDER BY state;

-- name: trail
SELECT at, actor, act, note FROM {schema}.audit_log WHERE plan_id = %(id)s ORDER BY id;

-- name: log
INSERT INTO {schema}.audit_log (plan_id, actor, act, note) VALUES (%(id)s, %(actor)s, %(act)s, %(note)s);

-- name: decide
UPDATE {schema}.plans
SET status = %(status)s, decided_by = %(by)s, decided_at = now(), allow_large = %(allow_large)s, outcome = %(outcome)s
WHERE id = %(id)s;

-- name: request_undo
UPDATE {schema}.plans SET undo_by = %(by)s WHERE id = %(id)s;
