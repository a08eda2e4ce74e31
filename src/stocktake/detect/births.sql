-- name: collection
-- The column stands bare, so that an index on (collection, code) can serve.
{collection}::text = ANY ({names}::text[])

-- name: collection_or_null
({collection}::text = ANY ({names}::text[]) OR {collection} IS NULL)
