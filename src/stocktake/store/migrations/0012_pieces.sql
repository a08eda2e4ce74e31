-- Workers now hand their results to the one that leads a scan, and record no share of their own. The next scheduled
-- scan covers the shares that were still queued.
DELETE FROM procrastinate_jobs WHERE queue_name = 'shares';
DROP TABLE rounds;

-- The work that a running scan offers to other workers. It need not outlast a crash: the scan does whatever is not here.
CREATE UNLOGGED TABLE pieces (
    scan_id bigint NOT NULL,
    name text NOT NULL,
    work text NOT NULL,
    meant_for integer NOT NULL,  -- the helper that is asked first; 0 is the scan's own worker
    instructions bytea NOT NULL,
    taken_by text,  -- the subject of a helper's job
    taken_at timestamptz,
    result bytea,
    offered_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scan_id, name)
);
