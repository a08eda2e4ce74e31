-- name: is_short
-- pg_column_size fetches nothing, so a value that is stored out of line is passed over for free.
pg_column_size({column}) < 1100 AND {column}::text <> ''

-- name: is_long
pg_column_size({column}) BETWEEN 1100 AND 20000
