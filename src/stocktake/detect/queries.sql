-- name: foreign_keys
-- A key to a partitioned table is repeated for each partition, with the first as its parent.
SELECT own.attname::text, k.confrelid, target.relname::text, other.attname::text, cardinality(k.conkey) = 1
FROM pg_constraint k
CROSS JOIN unnest(k.conkey, k.confkey) AS pair (own_number, other_number)
JOIN pg_class target ON target.oid = k.confrelid
JOIN pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = own_number
JOIN pg_attribute other ON other.attrelid = k.confrelid AND other.attnum = other_number
WHERE k.contype = 'f' AND k.conrelid = $1::oid
  AND NOT EXISTS (SELECT FROM pg_constraint parent WHERE parent.oid = k.conparentid AND parent.conrelid = k.conrelid);

-- name: exists
SELECT EXISTS (SELECT FROM {table} WHERE {condition});

-- name: counted
-- The counted table stands alone in a subquery, so its `where` means the counted row even if both are one table.
SELECT {reference} AS stocktake_reference, {amount} AS stocktake_amount FROM {table} WHERE {where}

-- name: subtotals
SELECT stocktake_reference::text, coalesce(sum(stocktake_amount), 0) FROM ({counted}) AS stocktake_counted
WHERE stocktake_reference IS NOT NULL AND {wanted} GROUP BY stocktake_reference;

-- name: given
SELECT {reference} AS stocktake_reference, stocktake_amount
FROM unnest({texts}::text[], {amounts}::text[]::numeric[]) AS stocktake_given (stocktake_text, stocktake_amount)

-- name: totals
SELECT stocktake_reference AS stocktake_key, {total} AS stocktake_total FROM ({counted}) AS stocktake_counted GROUP BY 1

-- name: totals_by_value
-- Matching before grouping adds up '2' and '02', and lets an index on the reference serve a few rows.
SELECT stocktake_key, {total} AS stocktake_total
FROM ({counted}) AS stocktake_counted
JOIN (SELECT DISTINCT {target} AS stocktake_key FROM {table} WHERE {near}) AS stocktake_targets ON {equal}
GROUP BY 1

-- name: wrong_rows
SELECT {row}, coalesce({column}::text, ''), {live}::text
FROM {table} LEFT JOIN ({totals}) AS stocktake_totals ON stocktake_totals.stocktake_key = {target}
WHERE {filter} AND {near} AND {differs};

-- name: locations
SELECT {location}::text, count(*), count(*) FILTER (WHERE {watched}) FROM {table}
WHERE {has_file} AND {location} IS NOT NULL GROUP BY 1;

-- name: tables_with_all_columns
-- A partition is read through its parent.
SELECT n.nspname || '.' || c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p', 'f') AND NOT c.relispartition AND c.relpersistence <> 't' AND c.oid <> $1::bigint::oid
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', $3::text)
  AND a.attnum > 0 AND NOT a.attisdropped AND a.attname = ANY ($2::text[])
GROUP BY n.nspname, c.relname HAVING count(*) = cardinality($2::text[])

-- name: table_behind_a_view
-- Of the tables that a view reads, also through other views, those that have most of its columns.
WITH RECURSIVE sources (oid) AS (
    SELECT $1::bigint::oid
    UNION
    SELECT d.refobjid
    FROM sources s JOIN pg_rewrite r ON r.ev_class = s.oid AND r.ev_type = '1'
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
), ranked AS (
    SELECT n.nspname || '.' || c.relname AS name, rank() OVER (ORDER BY count(a.attname) DESC) AS place
    FROM sources s JOIN pg_class c ON c.oid = s.oid JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND a.attname = ANY ($2::text[])
    WHERE c.relkind IN ('r', 'p', 'f')
    GROUP BY n.nspname, c.relname
)
SELECT name FROM ranked WHERE place = 1;

-- name: present
SELECT key FROM unnest($1::text[]) AS stocktake_link (key) WHERE EXISTS (SELECT FROM {table} WHERE {equal});

-- name: units
-- As a subquery, the check can only be a query. Of its other columns, only one named `detail` is shown.
SELECT DISTINCT coalesce(stocktake_unit::text, {null}) COLLATE "C",
       coalesce(left(to_json(stocktake_check) ->> 'detail', 300), '')
FROM {check} AS stocktake_check (stocktake_unit);

-- name: function
SELECT n.nspname, p.proname, p.proretset
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind = 'f' AND p.pronargs = p.pronargdefaults
  AND (n.nspname || '.' || p.proname = $1 OR (p.proname = $1 AND pg_function_is_visible(p.oid)));
