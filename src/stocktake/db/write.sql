-- name: begin
-- One repair at a time, so that two plans cannot both find the same thing missing and both add it.
-- That lock is taken before lock_timeout is set: waiting for it holds up nothing of the site's.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '30s';
SET LOCAL row_security = off;
SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0';
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
SELECT pg_advisory_xact_lock(hashtextextended('stocktake:repair', 0));
SET LOCAL lock_timeout = {lock_timeout};

-- name: set
SELECT set_config($1, $2, true);

-- name: check_constraints_now
SET CONSTRAINTS ALL IMMEDIATE;

-- name: transaction_id
SELECT pg_current_xact_id()::text;

-- name: flush_log
-- A commit waits for the disk only if it has logged something, and an empty message is the least that can be logged.
SELECT set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'stocktake', '');

-- name: has_committed
-- After a failover or a restore, the id may lie in the future, and asking about that is an error.
SELECT CASE WHEN $1::xid8 < pg_current_xact_id() THEN pg_xact_status($1::xid8) = 'committed' END;

-- name: is_procedure
SELECT EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure($1) AND prokind = 'p');

-- name: call
CALL {routine}();

-- name: select
SELECT {routine}()::text;
