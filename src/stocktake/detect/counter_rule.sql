-- name: referenced_column
SELECT target.attname
FROM pg_constraint c
JOIN pg_attribute source ON source.attrelid = c.conrelid AND c.conkey = ARRAY[source.attnum]
JOIN pg_attribute target ON target.attrelid = c.confrelid AND c.confkey = ARRAY[target.attnum]
WHERE c.contype = 'f' AND c.conrelid = $1::oid AND source.attname = $2 AND c.confrelid = $3::oid
ORDER BY c.conname;

-- name: counts
SELECT {reference} AS stocktake_key, count(*) AS stocktake_rows FROM {counted} WHERE {where} GROUP BY 1

-- name: counts_by_value
-- Matching before grouping adds up '2' and '02', and lets an index on the reference serve a few rows.
SELECT stocktake_key, count(*) AS stocktake_rows
FROM (SELECT {reference} AS stocktake_reference FROM {counted} WHERE {where}) AS stocktake_counted
JOIN (SELECT DISTINCT {target} AS stocktake_key FROM {table} WHERE {near}) AS stocktake_targets ON {equal}
GROUP BY 1

-- name: wrong_rows
-- The counted table stands alone in a subquery, so its `where` means the counted row even if both are one table.
SELECT {expressions}
FROM {table} LEFT JOIN ({counts}) AS stocktake_counts ON stocktake_counts.stocktake_key = {target}
WHERE {filter} AND {near} AND coalesce({column}, 0) <> coalesce(stocktake_counts.stocktake_rows, 0)

-- name: reading
{unit}, {column}::text, coalesce(stocktake_counts.stocktake_rows, 0)
