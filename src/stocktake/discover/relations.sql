-- name: dangling
SELECT {unit} FROM {table} WHERE {present} AND NOT EXISTS (SELECT FROM {target} AS target WHERE {equal});
