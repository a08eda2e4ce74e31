-- name: given
SELECT unnest($1::text[]);

-- name: insert
INSERT INTO {table} ({columns}) SELECT {values} FROM (
    SELECT {known} FROM (SELECT DISTINCT code FROM ({codes}) AS wanted (code) WHERE code <> '') AS born ORDER BY born.code
) AS {name};

-- name: delete
-- A row's xmin is the transaction that last wrote it, so it tells both whose the row is and that it is unchanged.
DELETE FROM {table}
WHERE xmin = {transaction}::xid8::xid AND {code} IN (SELECT code::{type} FROM ({codes}) AS wanted (code));

-- name: remaining
SELECT {code}::text FROM {table} WHERE {code} = ANY ($1::text[]::{type}[]);
