-- Delivery and scheduling, on top of Procrastinate's tables.

-- Kept here, so that a command whose configuration does not list them still reaches them.
CREATE TABLE subscribers (
    kind text CHECK (kind IN ('notify', 'webhook')),
    name text,
    conditions text[],  -- for a webhook; NULL for every event
    min_severity text,  -- for people
    PRIMARY KEY (kind, name)
);

-- What a job is about, and why it last failed.
CREATE TABLE job_details (
    job_id bigint PRIMARY KEY REFERENCES procrastinate_jobs ON DELETE CASCADE,
    subscriber text NOT NULL,
    subject text NOT NULL,
    event_id bigint,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_error text,
    failed_at timestamptz
);
CREATE INDEX jobs_of_an_event ON job_details (event_id);
CREATE INDEX jobs_about_a_subject ON job_details (subject, job_id);

-- Who retried or discarded a dead job. It outlives the job.
CREATE TABLE job_decisions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    job_id bigint NOT NULL,
    subscriber text NOT NULL,
    subject text NOT NULL,
    act text NOT NULL CHECK (act IN ('retried', 'discarded')),
    actor text NOT NULL
);

-- When each group of registries with the same `every` is next to be scanned.
CREATE TABLE schedules (
    every interval PRIMARY KEY,
    due_at timestamptz NOT NULL
);

-- When people were last told that an issue had opened, and whether a later reopening has been kept from them.
CREATE TABLE mentions (
    finding_id bigint PRIMARY KEY REFERENCES findings,
    told_at timestamptz NOT NULL,
    muted boolean NOT NULL,
    believed_open boolean NOT NULL DEFAULT false  -- the last thing that they heard was not its resolution
);

-- What a scan's digest says, fixed when the scan commits, so that a retry sends the same message.
CREATE TABLE digest_items (
    scan_id bigint REFERENCES scans ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    coalesce_key text,
    change text,
    condition text NOT NULL,
    severity text NOT NULL,
    summary text NOT NULL,
    next_action text NOT NULL,
    PRIMARY KEY (scan_id, coalesce_key, change)
);
