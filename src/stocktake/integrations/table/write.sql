-- name: exact_text
-- With fewer digits, a float's text would be rounded.
SELECT set_config('extra_float_digits', '3', true);

-- name: writable
SELECT attname::text FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '';

-- name: may_change
SELECT has_table_privilege($1::oid, 'DELETE') AND has_any_column_privilege($1::oid, 'INSERT')
   AND has_any_column_privilege($1::oid, 'UPDATE');

-- name: delete
DELETE FROM {table} WHERE {among};

-- name: insert
INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
SELECT {values} FROM jsonb_array_elements($1::text::jsonb) AS saved
ON CONFLICT DO NOTHING;
