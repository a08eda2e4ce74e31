-- name: sample
-- The values are computed last, so that only the long ones of the chosen points are fetched.
SELECT {values} FROM (
    SELECT * FROM (SELECT {columns} FROM {table} WHERE {filter} LIMIT 200000) AS first_points
    ORDER BY hashint8(row_number() OVER ()) LIMIT {most}
) AS chosen;
