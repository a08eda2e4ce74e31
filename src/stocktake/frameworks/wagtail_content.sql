-- name: paths
-- The path of a reference in a rich text field ends in a dot.
SELECT DISTINCT content_type_id::text, model_path, to_content_type_id::text FROM {index};

-- name: indexed_keys
SELECT DISTINCT to_object_id::text FROM {index} WHERE to_content_type_id::text = ANY ($1::text[]);

-- name: revisions
SELECT content::text FROM {revisions};
