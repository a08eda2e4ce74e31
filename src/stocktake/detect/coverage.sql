-- name: locations
SELECT {location}::text, count(*), count(*) FILTER (WHERE {watched}) FROM {table}
WHERE {has_file} AND {location} IS NOT NULL GROUP BY 1;
