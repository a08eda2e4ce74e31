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

-- The database that the store serves, and the one that the store was in at the time. The last row is in force.
CREATE TABLE bindings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    database_name text NOT NULL,
    system_identifier text,  -- NULL where the role may not read it
    store_name text NOT NULL,
    store_identifier text,
    bound_by text NOT NULL,
    bound_at timestamptz NOT NULL DEFAULT now()
);
ALTER TABLE plans ADD database_name text, ADD system_identifier text;

-- Jobs with the same lock run one at a time, in order, so that "resolved" never overtakes "opened".
CREATE INDEX jobs_in_line ON procrastinate_jobs (lock, id) WHERE status IN ('todo', 'doing');
UPDATE procrastinate_jobs j SET lock = concat_ws(' ', d.subscriber, e.ref_table, e.ref_id)
FROM job_details d LEFT JOIN events e ON e.id = d.event_id
WHERE d.job_id = j.id AND j.status IN ('todo', 'failed') AND j.task_name IN ('digest', 'webhook');

-- A scheduled scan that several workers share.
CREATE TABLE rounds (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    started_at timestamptz NOT NULL DEFAULT now(),
    waiting integer[] NOT NULL,  -- the shares that are not recorded yet
    complete boolean NOT NULL DEFAULT true,
    site_checks boolean NOT NULL DEFAULT false
);
-- The scan whose digest carries the item; NULL until its round is over.
ALTER TABLE digest_items ADD announced_by bigint;
UPDATE digest_items SET announced_by = scan_id;
CREATE INDEX items_of_a_digest ON digest_items (announced_by);

-- Old events and superseded plans are pruned. An audit entry can go only with its plan, and a plan only if no person
-- had a part in it and it changed nothing.
CREATE INDEX events_by_age ON events (created_at) WHERE actor IS NULL;
ALTER TABLE audit_log
    DROP CONSTRAINT audit_log_plan_id_fkey,
    ADD FOREIGN KEY (plan_id) REFERENCES plans ON DELETE CASCADE;
DROP TRIGGER append_only ON audit_log;
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON audit_log
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewriting();
CREATE TRIGGER deleted_only_with_its_plan BEFORE DELETE ON audit_log
FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_rewriting();
CREATE TRIGGER decisions_are_kept BEFORE DELETE ON audit_log
FOR EACH ROW WHEN (OLD.actor <> 'stocktake' OR OLD.act NOT IN ('proposed', 'superseded'))
EXECUTE FUNCTION refuse_rewriting();
