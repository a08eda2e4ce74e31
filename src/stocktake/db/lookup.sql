-- name: listed
-- The prefix keeps NULL, which is always absent, apart from the empty text. One equality lets PostgreSQL hash the list.
EXISTS (SELECT FROM (SELECT '=' || unnest({missing}::text[]) UNION ALL SELECT '') AS stocktake_missing (stocktake_value)
        WHERE stocktake_value = coalesce('=' || {value}, '') COLLATE "C")

-- name: held
SELECT {value} FROM {part} WHERE {value} IS NOT NULL AND {also};

-- name: not_held
SELECT stocktake_given FROM unnest($1::text[]) AS stocktake_given WHERE {fails};
