-- Plans, their units, and the log of who did what.

CREATE TABLE plans (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    finding_id bigint NOT NULL REFERENCES findings,
    action text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CONSTRAINT known_plan_status CHECK (
        status IN ('pending', 'approved', 'applied', 'rejected', 'superseded', 'failed', 'undone')),
    description text NOT NULL,
    preview text[] NOT NULL,
    target jsonb NOT NULL,  -- the configuration that was approved; a plan is not applied under another
    digest text NOT NULL,
    unit_count bigint NOT NULL,
    left_out bigint NOT NULL,
    bytes bigint NOT NULL,
    removes bigint NOT NULL,
    scope_size bigint NOT NULL,
    is_large boolean NOT NULL,
    allow_large boolean NOT NULL DEFAULT false,
    undoable boolean NOT NULL,
    token text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),  -- names its quarantine folder
    asked_for boolean NOT NULL,  -- proposed by a person, not by the workflow
    proposed_by text NOT NULL,
    proposed_at timestamptz NOT NULL DEFAULT now(),
    decided_by text,
    decided_at timestamptz,
    call_transaction text,  -- the site's transaction in which cleanup.call ran
    finished_at timestamptz,
    finished_after_scan bigint,  -- only a scan with a higher number has seen its effects
    unconfirmed boolean NOT NULL DEFAULT false,  -- true until a scan finds none of the units that it fixed
    undo_by text,  -- not null while an undo waits for a worker
    outcome text,
    CONSTRAINT large_plans_need_consent CHECK (allow_large OR NOT is_large OR status NOT IN ('approved', 'applied'))
);
CREATE UNIQUE INDEX one_pending_plan_per_action ON plans (finding_id, action) WHERE status = 'pending';
CREATE INDEX plans_of_a_finding ON plans (finding_id);
CREATE INDEX unconfirmed_plans ON plans (id) WHERE unconfirmed;

-- 'started' is committed before the effect, so after a crash the unit is looked into, not repeated or forgotten.
CREATE TABLE plan_units (
    plan_id bigint,
    position integer,
    unit text NOT NULL,
    change text NOT NULL,
    detail jsonb NOT NULL,
    state text NOT NULL DEFAULT 'planned' CONSTRAINT known_unit_state CHECK (
        state IN ('planned', 'started', 'done', 'skipped', 'failed', 'restored', 'purged')),
    saved jsonb NOT NULL DEFAULT '{}',
    note text,
    PRIMARY KEY (plan_id, position)
);

CREATE TABLE audit_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    plan_id bigint NOT NULL REFERENCES plans,
    actor text NOT NULL,
    act text NOT NULL,
    note text
);
CREATE INDEX audit_log_of_a_plan ON audit_log (plan_id, id);

CREATE FUNCTION refuse_rewriting() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_OP || ' violates the rule that audit_log is append-only';
END
$$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewriting();
