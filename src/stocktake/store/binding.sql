-- name: latest
SELECT database_name, system_identifier, store_name, store_identifier FROM {schema}.bindings ORDER BY id DESC LIMIT 1;

-- name: bind
INSERT INTO {schema}.bindings (database_name, system_identifier, store_name, store_identifier, bound_by)
VALUES (%(name)s, %(system_identifier)s, %(store_name)s, %(store_identifier)s, %(by)s);

-- name: claim_plans
-- Plans that are older than the store's first binding were made for that database.
UPDATE {schema}.plans SET database_name = %(name)s, system_identifier = %(system_identifier)s
WHERE database_name IS NULL;

-- name: forget_what_scans_saw
-- What the rows of one database had is no evidence about those of another.
WITH evidence AS (DELETE FROM {schema}.evidence) DELETE FROM {schema}.notes;

-- name: withdraw_undos
WITH withdrawn AS (UPDATE {schema}.plans SET undo_by = NULL WHERE undo_by IS NOT NULL RETURNING id)
INSERT INTO {schema}.audit_log (plan_id, actor, act, note) SELECT id, %(by)s, 'undo withdrawn', %(reason)s FROM withdrawn;

-- name: supersede_plans
-- A plan that was halfway keeps its units, which say what it had done.
WITH superseded AS (
    UPDATE {schema}.plans SET status = 'superseded', outcome = %(reason)s
    WHERE status IN ('pending', 'approved') RETURNING id
), no_longer_judged AS (
    UPDATE {schema}.plans SET unconfirmed = false WHERE unconfirmed AND status NOT IN ('pending', 'approved')
), unlisted AS (
    DELETE FROM {schema}.plan_units WHERE plan_id IN (
        SELECT id FROM superseded
        WHERE NOT EXISTS (SELECT FROM {schema}.plan_units WHERE plan_id = id AND state <> 'planned'))
)
INSERT INTO {schema}.audit_log (plan_id, actor, act, note)
SELECT id, %(by)s, 'superseded', %(reason)s FROM superseded ORDER BY id RETURNING plan_id;

-- name: take_over_plans
WITH taken AS (
    UPDATE {schema}.plans p SET system_identifier = %(system_identifier)s
    WHERE database_name = %(name)s AND system_identifier <> %(system_identifier)s
      AND EXISTS (SELECT FROM {schema}.plan_units WHERE plan_id = p.id AND state IN ('done', 'started'))
    RETURNING id
)
INSERT INTO {schema}.audit_log (plan_id, actor, act) SELECT id, %(by)s, 'rebound' FROM taken RETURNING plan_id;
