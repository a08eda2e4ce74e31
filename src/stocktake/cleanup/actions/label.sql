-- name: current
SELECT to_jsonb(labels) FROM {schema}.labels WHERE code = %(code)s;

-- name: new
SELECT to_jsonb(ROW(%(code)s, %(group_by)s, %(by)s, now())::{schema}.labels);

-- name: holds
-- Compared as rows, because the text of a time depends on the session.
SELECT true FROM {schema}.labels WHERE labels = jsonb_populate_record(NULL::{schema}.labels, %(label)s::jsonb);

-- name: remove
DELETE FROM {schema}.labels WHERE code = %(code)s;

-- name: add
INSERT INTO {schema}.labels SELECT * FROM jsonb_populate_record(NULL::{schema}.labels, %(label)s::jsonb);
