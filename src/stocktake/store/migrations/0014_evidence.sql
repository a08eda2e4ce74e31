-- Which row had which file or key. A subject is one way of naming files in one root, or one mirror.

CREATE TABLE evidence (
    subject text PRIMARY KEY,
    version bigint NOT NULL,  -- no page has a higher number
    seen_at double precision NOT NULL  -- by the clock of the last scan, in seconds since 1970
);

-- A subject's entries are split into buckets. Each bucket is a log of compressed changes, so that a scan writes only
-- what has changed. A page that was merged from several covers their range of numbers.
CREATE TABLE evidence_pages (
    subject text NOT NULL REFERENCES evidence ON DELETE CASCADE,
    bucket smallint NOT NULL,
    first_number bigint NOT NULL,
    last_number bigint NOT NULL,
    added bytea NOT NULL,
    removed bytea NOT NULL,
    PRIMARY KEY (subject, bucket, last_number)
);
ALTER TABLE evidence_pages ALTER added SET STORAGE EXTERNAL, ALTER removed SET STORAGE EXTERNAL;
