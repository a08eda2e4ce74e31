-- name: one_snapshot
-- A verdict and the figures below it must come from the same moment.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;

-- name: limit_time
SELECT set_config('statement_timeout', %(limit)s, true);
