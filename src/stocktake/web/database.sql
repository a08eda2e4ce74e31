-- name: begin_reading
-- A verdict and the figures below it must come from the same moment.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL statement_timeout = '10s';
SET LOCAL idle_in_transaction_session_timeout = '1min';
SET LOCAL jit = off;

-- name: begin_writing
-- A write may have to wait for a scan to commit, so it gets longer.
SET LOCAL statement_timeout = '30s';
