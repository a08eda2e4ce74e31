-- name: content_types
SELECT id::text, app_label || '_' || model FROM {table};
