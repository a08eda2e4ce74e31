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

-- name: favour_look_ups
-- Otherwise the planner prices each look-up as a seek on a disk, and reads a whole table for one row in a hundred.
-- Parallel workers would spend half as much again of the server's time on the same look-ups.
SET LOCAL random_page_cost = 0.1; SET LOCAL seq_page_cost = 0.1; SET LOCAL max_parallel_workers_per_gather = 0;

-- name: view_owners_under_row_security
-- Follows views down to the tables that they read, and lists each view whose owner is bound by a table's policies.
WITH RECURSIVE reads (view, relation) AS (
    SELECT 0::oid, oid FROM unnest($1::oid[]) AS given (oid)
    UNION
    SELECT rule.ev_class, d.refobjid
    FROM reads JOIN pg_rewrite rule ON rule.ev_class = reads.relation
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule.oid AND d.refclassid = 'pg_class'::regclass
)
SELECT DISTINCT owner.rolname::text, v.oid::regclass::text
FROM reads
JOIN pg_class t ON t.oid = reads.relation AND t.relrowsecurity
JOIN pg_class v ON v.oid = reads.view AND v.relkind = 'v'
JOIN pg_roles owner ON owner.oid = v.relowner AND NOT (owner.rolbypassrls OR owner.rolsuper)
WHERE (t.relforcerowsecurity OR NOT pg_has_role(owner.oid, t.relowner, 'USAGE'))
  AND NOT EXISTS (
      SELECT FROM pg_options_to_table(v.reloptions) WHERE option_name = 'security_invoker' AND option_value::bool)
ORDER BY 1, 2;
