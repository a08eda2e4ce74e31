-- name: collections
-- A collection with neither a table nor fields is a folder of the admin app.
SELECT c.collection::text, c.collection IN (SELECT collection FROM {fields}) FROM {collections} c ORDER BY 1;

-- name: relations
SELECT many_collection::text, many_field::text, nullif(one_collection::text, ''), nullif(one_collection_field::text, '')
FROM {relations} ORDER BY 1, 2;

-- name: tables
SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f');

-- name: unwatched_locations
SELECT storage::text, count(*) FROM {files} WHERE {finished} AND storage IS NOT NULL
GROUP BY 1 HAVING bool_or({watched}) IS NOT TRUE ORDER BY 1;
