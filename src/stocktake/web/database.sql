-- name: begin_reading
-- A verdict and the figures below it must come from the same moment.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL statement_timeout = '10s';
SET LOCAL idle_in_transaction_session_timeout = '1min';
SET LOCAL jit = off;
