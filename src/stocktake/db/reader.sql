-- name: begin
-- Every setting is LOCAL, so none leaks to another client of a transaction pooler.
-- With row_security off, a policy that would hide rows raises an error instead.
-- JIT compilation costs more than it saves on counts and anti-joins.
BEGIN ISOLATION LEVEL {isolation} READ ONLY;
SET LOCAL lock_timeout = {lock_timeout};
SET LOCAL statement_timeout = {statement_timeout};
SET LOCAL idle_in_transaction_session_timeout = '60s';
SET LOCAL row_security = off;
SET LOCAL jit = off;
