-- name: names
SELECT {name} FROM {table} ORDER BY 1 LIMIT 1001;

-- name: shortened
left({column}::text, {length})

-- name: sample
-- The values are computed last, so that only the long ones of the chosen points are fetched.
SELECT {values} FROM (
    SELECT * FROM (SELECT {columns} FROM {table} WHERE {filter} LIMIT 200000) AS first_points
    ORDER BY hashint8(row_number() OVER ()) LIMIT {most}
) AS chosen;
