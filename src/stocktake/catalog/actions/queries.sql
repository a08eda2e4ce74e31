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

-- name: count
SELECT count(DISTINCT code) FROM ({codes}) AS unborn (code) WHERE code <> '';

-- name: insert
INSERT INTO {table} ({columns}) SELECT {values} FROM (SELECT {known}) AS {name};

-- name: delete
-- Only if no one has written the row since.
DELETE FROM {table} WHERE {row} AND xmin = {transaction}::xid8::xid;

-- name: lock
SELECT true FROM {table} WHERE {filter} AND {row} FOR NO KEY UPDATE;

-- name: set
UPDATE {table} SET {column} = $1 WHERE {filter} AND {row};

-- name: given
SELECT unnest($1::text[]);

-- name: register_births_insert
INSERT INTO {table} ({columns}) SELECT {values} FROM (
    SELECT {known} FROM (SELECT DISTINCT code FROM ({codes}) AS wanted (code) WHERE code <> '') AS born ORDER BY born.code
) AS {name};

-- name: register_births_delete
-- A row's xmin is the transaction that last wrote it, so it tells both whose the row is and that it is unchanged.
DELETE FROM {table}
WHERE xmin = {transaction}::xid8::xid AND {code} IN (SELECT code::{type} FROM ({codes}) AS wanted (code));

-- name: remaining
SELECT {code}::text FROM {table} WHERE {code} = ANY ($1::text[]::{type}[]);
