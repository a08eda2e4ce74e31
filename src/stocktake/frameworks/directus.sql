-- name: collections
-- A collection with neither a table nor fields is a folder of the admin app.
SELECT c.collection::text, c.collection IN (SELECT collection FROM {fields}) FROM {collections} c ORDER BY 1;

-- name: relations
-- A junction's parent is the side that has a field which lists the items.
SELECT many_collection::text, many_field::text, nullif(one_collection::text, ''), nullif(one_collection_field::text, ''),
       CASE WHEN one_field::text <> '' THEN junction_field::text END
FROM {relations} ORDER BY 1, 2;

-- name: stored_fields
-- The other fields are shown in the admin app, and never had a column.
SELECT collection::text, field::text FROM {fields}
WHERE coalesce(special::text, '') !~ '(^|,)(alias|no-data|group|o2m|m2m|m2a|o2a|files|translations)(,|$)' ORDER BY 1, 2;

-- name: tables
SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f');
