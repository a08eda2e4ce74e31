-- name: count
SELECT count(DISTINCT code) FROM ({codes}) AS unborn (code) WHERE code <> '';

-- name: insert
INSERT INTO {table} ({columns}) VALUES ({values});

-- name: delete
-- Only if no one has written the row since.
DELETE FROM {table} WHERE {row} AND xmin = {transaction}::xid8::xid;

-- name: born_here
SELECT {code}::text FROM {table} WHERE {collection}::text = {name};
