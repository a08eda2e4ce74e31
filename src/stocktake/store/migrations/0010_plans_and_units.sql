-- Each unit's detail, plans that say what they really did, and the database that a store serves.

ALTER TABLE findings
    ADD registry_code text,  -- differs from the scope where that is a part of a registry, such as a named mirror
    ADD details_digest text,  -- of the units' details, which may change while the issue stays the same
    ADD unfiled text,  -- why the issue table refused this finding's row
    ADD resolved_at timestamptz;  -- when it last stopped holding
UPDATE findings SET registry_code = scope WHERE entity_type = 'registry';
UPDATE findings f
SET resolved_at = (SELECT max(created_at) FROM events WHERE finding_id = f.id AND event_type = 'issue_resolved');

ALTER TABLE issue_units
    ADD detail text NOT NULL DEFAULT '',
    ADD wrong_since timestamptz;  -- NULL for a unit that the issue was opened with

-- False on a site without a catalog, where nobody needs to ratify anything.
ALTER TABLE definitions ADD applies boolean NOT NULL DEFAULT true;

-- `every` is the pace that is in force, which `cost` may have slowed.
ALTER TABLE registries ADD cost interval;

-- The history of a registry that is removed or renamed stays until it is too old.
ALTER TABLE registry_history
    DROP CONSTRAINT registry_history_code_fkey,
    ADD worst bigint;

ALTER TABLE digest_items ADD unit_count bigint;

ALTER TABLE plans
    DROP CONSTRAINT known_plan_status,
    ADD CONSTRAINT known_plan_status CHECK (
        status IN ('pending', 'approved', 'applied', 'skipped', 'rejected', 'superseded', 'failed', 'undone')),
    ADD options jsonb NOT NULL DEFAULT '{}',  -- given by whoever proposed it
    ADD large_reasons text[] NOT NULL DEFAULT '{}',
    ADD unmendable bigint NOT NULL DEFAULT 0,
    ADD effect_due_at timestamptz;  -- until then, a unit that is still wrong is no failed repair
UPDATE plans SET large_reasons = ARRAY[format('It removes, moves or uncounts %s of %s units.', removes, scope_size)]
WHERE is_large;
UPDATE plans p SET status = 'skipped'
WHERE status = 'applied' AND call_transaction IS NULL
  AND NOT EXISTS (SELECT FROM plan_units WHERE plan_id = p.id AND state <> 'skipped');
UPDATE plans p SET undoable = false
WHERE EXISTS (SELECT FROM plan_units WHERE plan_id = p.id AND state = 'purged')
  AND NOT EXISTS (SELECT FROM plan_units WHERE plan_id = p.id AND state IN ('done', 'started'));

ALTER TABLE plan_units ADD result text;  -- what was really done, where that may differ from `change`

-- The units of an issue that a plan cannot mend.
CREATE TABLE unmendable_units (
    plan_id bigint,
    position integer,
    unit text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (plan_id, position)
);
