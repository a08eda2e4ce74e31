-- name: file_values
SELECT {group}::text, {column}::text FROM {table} WHERE {column}::text <> '' AND {group}::text IS NOT NULL LIMIT 2000000;

-- name: logged
SELECT DISTINCT item::text FROM {activity} WHERE collection = 'directus_files' AND item::text = ANY ($1::text[]);

-- name: present
SELECT count(*) FROM {files} WHERE id::text = ANY ($1::text[]);

-- name: some_content
SELECT left(content, 100000) FROM (SELECT {column}::text FROM {table} LIMIT 5000) AS sample (content)
WHERE strpos(content, 'assets') > 0 LIMIT 100;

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

-- name: content_types
SELECT id::text, app_label || '_' || model FROM {table};

-- name: classes
-- Rails indexes record_type, so stepping from one value to the next reads a few pages of a table of any size.
WITH RECURSIVE classes (name) AS (
    SELECT min(record_type) FROM {table}
    UNION ALL
    SELECT (SELECT min(record_type) FROM {table} WHERE record_type > name_before.name)
    FROM classes AS name_before WHERE name_before.name IS NOT NULL
)
SELECT name FROM classes WHERE name <> '' LIMIT 1000;

-- name: paths
-- The path of a reference in a rich text field ends in a dot.
SELECT DISTINCT content_type_id::text, model_path, to_content_type_id::text FROM {index};

-- name: indexed_keys
SELECT DISTINCT to_object_id::text FROM {index} WHERE to_content_type_id::text = ANY ($1::text[]);

-- name: revisions
SELECT content::text FROM {revisions};
