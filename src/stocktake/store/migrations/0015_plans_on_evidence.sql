-- A plan removes only what a row gave up, or what a person named.

ALTER TABLE plans ADD match text[] NOT NULL DEFAULT '{}';  -- the globs with which a person named its units

-- Earlier plans took whatever nothing was known to need. Those that have changed nothing yet are retired.
WITH retired AS (
    UPDATE plans p
    SET status = 'superseded', outcome = 'since the upgrade, a plan removes only what a row gave up or --match names'
    WHERE action IN ('quarantine', 'delete_points') AND status IN ('pending', 'approved') AND call_transaction IS NULL
      AND NOT EXISTS (SELECT FROM plan_units WHERE plan_id = p.id AND state <> 'planned')
    RETURNING id, outcome
)
INSERT INTO audit_log (plan_id, actor, act, note) SELECT id, 'stocktake', 'superseded', outcome FROM retired;
