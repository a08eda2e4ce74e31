-- name: units
-- As a subquery, the check can only be a query. Of its other columns, only one named `detail` is shown.
SELECT DISTINCT coalesce(stocktake_unit::text, {null}) COLLATE "C",
       coalesce(left(to_json(stocktake_check) ->> 'detail', 300), '')
FROM {check} AS stocktake_check (stocktake_unit);

-- name: call
(SELECT * FROM {function}())

-- name: function
SELECT n.nspname, p.proname, p.proretset
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind = 'f' AND p.pronargs = p.pronargdefaults
  AND (n.nspname || '.' || p.proname = $1 OR (p.proname = $1 AND pg_function_is_visible(p.oid)));
