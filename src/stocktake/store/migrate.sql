-- name: applied
SELECT name FROM {schema}.migrations;

-- name: create_schema
CREATE SCHEMA {schema};

-- name: limit_lock_waits
SELECT set_config('lock_timeout', %(limit)s, true);

-- name: backend
SELECT pg_backend_pid();

-- name: set_lock_timeout
SET lock_timeout = {limit};

-- name: encoding
SHOW server_encoding;

-- name: try_a_value
UPDATE {table} SET {column} = %(value)s WHERE id = %(id)s;
