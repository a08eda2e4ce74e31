-- name: collection
-- The column stands bare, so that an index on (collection, code) can serve.
{collection}::text = ANY ({names}::text[])

-- name: collection_or_null
({collection}::text = ANY ({names}::text[]) OR {collection} IS NULL)

-- name: places
-- DISTINCT tells the planner that the codes are the side to hash, which keeps the birth table out of temporary files.
SELECT stocktake_given, coalesce({collection}::text, '')
FROM (SELECT DISTINCT * FROM unnest($1::text[]) AS stocktake_given) AS stocktake_codes JOIN {births} ON {equal};
