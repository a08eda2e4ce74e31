-- name: applied
SELECT name FROM {schema}.migrations;

-- name: create_schema
CREATE SCHEMA {schema};

-- name: limit_lock_waits
SELECT set_config('lock_timeout', %(limit)s, true);

-- name: try_session_lock
SELECT pg_try_advisory_lock(hashtextextended(%(name)s, 0));

-- name: set_lock_timeout
SET lock_timeout = {limit};

-- name: leave_session_clean
RESET lock_timeout;
SELECT pg_advisory_unlock_all();
