-- name: begin
-- The locks in this package assume that each statement sees what committed before it, whatever the role's default.
-- The idle limit frees them when a client freezes. A plan's intent must be on disk before its effect begins.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '2min';
SET LOCAL jit = off;
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: try_lock
SELECT pg_try_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: stay_open
SET LOCAL idle_in_transaction_session_timeout = 0;

-- name: lift_transaction_timeout
SET LOCAL transaction_timeout = 0;
