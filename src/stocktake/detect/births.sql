-- name: collection
-- The column stands bare, so that an index on (collection, code) can serve.
{collection}::text = ANY ({names}::text[])

-- name: collection_or_null
({collection}::text = ANY ({names}::text[]) OR {collection} IS NULL)

-- name: places
SELECT stocktake_given, coalesce({collection}::text, '')
FROM unnest($1::text[]) AS stocktake_given JOIN {births} ON {equal};
