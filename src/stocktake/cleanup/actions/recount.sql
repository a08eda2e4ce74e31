-- name: lock
SELECT true FROM {table} WHERE {filter} AND {row} FOR NO KEY UPDATE;

-- name: set
UPDATE {table} SET {column} = $1 WHERE {filter} AND {row};
