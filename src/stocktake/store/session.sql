-- name: begin
-- The locks in this package assume that each statement sees what committed before it, whatever the role's default.
-- The idle limit frees them when a client freezes.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '2min';
SET LOCAL jit = off;

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));
