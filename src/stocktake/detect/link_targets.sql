-- name: present
SELECT key FROM unnest($1::text[]) AS stocktake_link (key) WHERE EXISTS (SELECT FROM {table} WHERE {equal});
