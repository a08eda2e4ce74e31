-- name: count
SELECT count(DISTINCT code) FROM ({codes}) AS unborn (code) WHERE code <> '';

-- name: insert
INSERT INTO {table} ({columns}) SELECT {values} FROM (SELECT {known}) AS {name};

-- name: delete
-- Only if no one has written the row since.
DELETE FROM {table} WHERE {row} AND xmin = {transaction}::xid8::xid;
