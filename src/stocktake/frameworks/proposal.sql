-- name: file_values
SELECT {group}::text, {column}::text FROM {table} WHERE {column}::text <> '' AND {group}::text IS NOT NULL LIMIT 2000000;
