-- name: unwatched_locations
SELECT {location}::text, count(*) FROM {table} WHERE {has_file} AND {location} IS NOT NULL
GROUP BY 1 HAVING bool_or({watched}) IS NOT TRUE ORDER BY 1;
