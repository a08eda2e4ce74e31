-- name: governed_counts
SELECT f.scope, u.unit
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id JOIN {schema}.plan_units u ON u.plan_id = p.id
WHERE f.holds AND f.condition IN ('drift', 'phantom', 'rollup_mismatch')
  AND (p.id = %(id)s OR (p.status IN ('rejected', 'undone') AND p.proposed_at >= coalesce(f.resolved_at, '-infinity')));

-- name: calling
UPDATE {schema}.plans SET call_transaction = %(transaction)s WHERE id = %(id)s;
