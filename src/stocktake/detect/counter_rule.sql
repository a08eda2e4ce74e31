-- name: exists
SELECT EXISTS (SELECT FROM {table} WHERE {condition});

-- name: counted
-- The counted table stands alone in a subquery, so its `where` means the counted row even if both are one table.
SELECT {reference} AS stocktake_reference, {amount} AS stocktake_amount FROM {table} WHERE {where}

-- name: among
stocktake_reference = ANY ({texts}::text[]::{type}[])

-- name: subtotals
SELECT stocktake_reference::text, coalesce(sum(stocktake_amount), 0) FROM ({counted}) AS stocktake_counted
WHERE stocktake_reference IS NOT NULL AND {wanted} GROUP BY stocktake_reference;

-- name: given
SELECT {reference} AS stocktake_reference, stocktake_amount
FROM unnest({texts}::text[], {amounts}::text[]::numeric[]) AS stocktake_given (stocktake_text, stocktake_amount)

-- name: count
count(*)

-- name: sum
sum(stocktake_amount)

-- name: totals
SELECT stocktake_reference AS stocktake_key, {total} AS stocktake_total FROM ({counted}) AS stocktake_counted GROUP BY 1

-- name: totals_by_value
-- Matching before grouping adds up '2' and '02', and lets an index on the reference serve a few rows.
SELECT stocktake_key, {total} AS stocktake_total
FROM ({counted}) AS stocktake_counted
JOIN (SELECT DISTINCT {target} AS stocktake_key FROM {table} WHERE {near}) AS stocktake_targets ON {equal}
GROUP BY 1

-- name: live
coalesce(stocktake_totals.stocktake_total, 0)

-- name: rounded
round({live}::numeric, {scale})

-- name: differs
coalesce({column}, 0) <> {live}

-- name: differs_by_more
coalesce({column}, 0) <> {live}
AND (abs(coalesce({column}, 0)::numeric - {live}) / greatest(abs({live}), 1) <= {tolerance}) IS NOT TRUE

-- name: wrong_rows
SELECT {row}, coalesce({column}::text, ''), {live}::text
FROM {table} LEFT JOIN ({totals}) AS stocktake_totals ON stocktake_totals.stocktake_key = {target}
WHERE {filter} AND {near} AND {differs};
