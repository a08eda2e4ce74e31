-- name: paths
-- The path of a reference in a rich text field ends in a dot.
SELECT DISTINCT content_type_id::text, model_path, to_content_type_id::text FROM {index};
