-- name: name
SELECT current_database()::text, has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE');

-- name: system_identifier
SELECT system_identifier::text FROM pg_catalog.pg_control_system();
