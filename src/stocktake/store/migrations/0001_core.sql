-- What Stocktake keeps for itself, whether or not it adopts a site's issue table and outbox.

CREATE TABLE migrations (
    name text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- A scan draws its number before it reads, and gets its row only when its results commit.
CREATE SEQUENCE scan_numbers;

CREATE TABLE scans (
    id bigint PRIMARY KEY,
    started_at timestamptz NOT NULL,
    finished_at timestamptz NOT NULL,
    complete boolean NOT NULL,
    cause text  -- 'plan' or 'recheck' for a scan that the cleanup workflow ran
);
CREATE INDEX scans_by_age ON scans (started_at);

-- The newest scan of each scope, against which a slower, older one is discarded.
CREATE TABLE scopes (
    scope text PRIMARY KEY,
    last_scan bigint NOT NULL
);

-- One row while the configuration has checks that belong to no registry.
CREATE TABLE site_checks (
    one_row boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    stale_after interval NOT NULL,
    scanned_at timestamptz
);

CREATE TABLE registries (
    code text PRIMARY KEY,
    name text NOT NULL,
    model text NOT NULL,
    table_name text,
    parent_code text,
    composition_level text,
    species text,
    group_by text,
    every interval NOT NULL,
    stale_after interval NOT NULL,
    leaves text[] NOT NULL,
    counted_is_stored boolean NOT NULL DEFAULT false,
    counted bigint,
    actual bigint,
    orphan bigint,
    phantom bigint,
    fully_checked boolean NOT NULL DEFAULT false,
    details jsonb NOT NULL DEFAULT '{}',
    scanned_at timestamptz
);

-- The last figures of each hour.
CREATE TABLE registry_history (
    code text REFERENCES registries ON DELETE CASCADE,
    hour timestamptz,
    counted bigint,
    actual bigint,
    orphan bigint,
    phantom bigint,
    PRIMARY KEY (code, hour)
);
CREATE INDEX registry_history_by_age ON registry_history (hour);

-- What scans know about each issue. The issue's own row may lie in a site's table, where columns are short and
-- other programs write, so the surface reads this one.
CREATE TABLE findings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    coalesce_key text NOT NULL CONSTRAINT one_finding_per_key UNIQUE,
    issue_key text NOT NULL,  -- coalesce_key, shortened to fit the issue table
    condition text NOT NULL,
    entity_type text NOT NULL,
    scope text NOT NULL,
    is_mismatch boolean NOT NULL,
    urgency integer NOT NULL,
    holds boolean NOT NULL,
    rechecked boolean NOT NULL,  -- false once a scan of its scope could not, or no longer did, check it
    summary text NOT NULL,
    next_action text NOT NULL,
    evidence jsonb NOT NULL,
    unit_count bigint NOT NULL,
    units_kept bigint NOT NULL,
    digest text NOT NULL,
    last_ordinary_scan bigint,  -- the last to see it that did not follow a plan
    planned_under text,  -- a digest of the cleanup options then; NULL asks that scan's successor to wake the workflow
    opened_at timestamptz NOT NULL DEFAULT now(),
    escalated boolean NOT NULL DEFAULT false,
    archived_count bigint,  -- not null while a person's archiving stands
    archived_until timestamptz
);
CREATE INDEX findings_that_hold ON findings (scope) WHERE holds;

-- Sorts whole numbers by value, and stays below the size limit of an index entry.
CREATE FUNCTION unit_order(unit text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN octet_length(unit) <= 20 AND btrim(unit, '0123456789') = '' THEN lpad(unit, 20, '0')
                ELSE left(unit, 400) END
$$;

-- No foreign key: checking one for each of a million rows would double the time of a first scan.
CREATE TABLE issue_units (
    finding_id bigint NOT NULL,
    unit text NOT NULL
);
CREATE INDEX issue_units_in_order ON issue_units (finding_id, unit_order(unit) COLLATE "C");
-- Without this, a publication FOR ALL TABLES would refuse every DELETE.
ALTER TABLE issue_units REPLICA IDENTITY FULL;

-- One row for each outbox row that Stocktake wrote. A site's outbox has unknown columns and may be pruned.
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_type text NOT NULL,
    ref_table text NOT NULL,
    ref_id text NOT NULL,
    outbox_id text,
    finding_id bigint REFERENCES findings,
    scan_id bigint,
    unit_count bigint,
    severity text,
    actor text,
    note text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX events_of_a_finding ON events (finding_id, id);
CREATE INDEX events_of_a_scan ON events (scan_id);

CREATE TABLE definitions (
    condition text PRIMARY KEY,
    status text NOT NULL GENERATED ALWAYS AS (
        CASE WHEN ratified_at IS NULL THEN 'LAW_DEFINITION_GAP' ELSE 'RATIFIED' END) STORED,
    ratified_by text,
    ratified_at timestamptz
);
INSERT INTO definitions (condition) VALUES ('phantom'), ('mis_stabled');

-- A removed pin keeps its row, because its event refers to it.
CREATE TABLE pins (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text NOT NULL,
    pinned_at timestamptz NOT NULL DEFAULT now(),
    removed_at timestamptz
);
CREATE UNIQUE INDEX one_pin_per_registry ON pins (code) WHERE removed_at IS NULL;

CREATE TABLE labels (
    code text PRIMARY KEY,
    group_by text NOT NULL,
    adopted_by text NOT NULL,
    adopted_at timestamptz NOT NULL DEFAULT now()
);
