-- name: by_code
-- DISTINCT tells the planner that the codes are the side to hash, which keeps the birth table out of temporary files.
SELECT stocktake_given, coalesce({collection}::text, '')
FROM (SELECT DISTINCT * FROM unnest($1::text[]) AS stocktake_given) AS stocktake_codes JOIN {births} ON {equal};

-- name: is_indexed_by_collection_alone
-- An index with another collation or operator class could not serve the comparisons of `by_collection`.
WITH leading_columns AS (
    SELECT array_agg(a.attname::text ORDER BY place) AS names
    FROM pg_index i CROSS JOIN generate_series(0, least(i.indnkeyatts, 2) - 1) AS place
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[place] AND a.attcollation = i.indcollation[place]
    JOIN pg_opclass class ON class.oid = i.indclass[place] AND class.opcdefault
    JOIN pg_am method ON method.oid = class.opcmethod AND method.amname = 'btree'
    WHERE i.indrelid = $1::oid AND i.indisvalid AND i.indpred IS NULL
    GROUP BY i.indexrelid HAVING min(place) = 0
)
SELECT coalesce(bool_or(names = ARRAY[$2, $3]::text[]) AND NOT bool_or(names[1] = $3), false) FROM leading_columns;

-- name: by_collection
-- Steps through the index from one collection to the next, and looks for a code only where it lies between that
-- collection's first and last. With over $2 collections or $3 look-ups it does none, and gives one row of NULLs.
WITH RECURSIVE stocktake_steps (name) AS (
    (SELECT {collection} FROM {births} WHERE {collection} IS NOT NULL ORDER BY 1 LIMIT 1)
    UNION ALL
    SELECT (SELECT {collection} FROM {births} WHERE {collection} > step.name ORDER BY 1 LIMIT 1)
    FROM stocktake_steps step WHERE step.name IS NOT NULL
), stocktake_ranges AS MATERIALIZED (
    SELECT step.name,
           (SELECT {code} FROM {births} WHERE {collection} = step.name AND {code} IS NOT NULL ORDER BY 1 LIMIT 1) AS first,
           (SELECT {code} FROM {births} WHERE {collection} = step.name AND {code} IS NOT NULL ORDER BY 1 DESC LIMIT 1) AS last
    FROM stocktake_steps step WHERE step.name IS NOT NULL LIMIT $2::bigint + 1
), stocktake_codes AS MATERIALIZED (
    SELECT array_agg(written) AS written, array_agg(code) AS sorted
    FROM (SELECT stocktake_given AS written, {given} AS code FROM unnest($1::text[]) AS stocktake_given ORDER BY 2) given
), stocktake_slices AS MATERIALIZED (
    -- width_bucket() is a binary search.
    SELECT name, width_bucket(first, (SELECT sorted FROM stocktake_codes)) AS low,
           width_bucket(last, (SELECT sorted FROM stocktake_codes)) AS high
    FROM stocktake_ranges
), stocktake_cost AS (
    SELECT count(*) > $2 OR coalesce(sum(high - low), 0) > $3 AS is_too_high FROM stocktake_slices
)
SELECT NULL, NULL WHERE (TABLE stocktake_cost)
UNION ALL
SELECT given.written, slice.name::text FROM stocktake_slices slice, unnest(
    (SELECT written FROM stocktake_codes)[low:high], (SELECT sorted FROM stocktake_codes)[low:high]) AS given (written, code)
WHERE NOT (TABLE stocktake_cost)
  AND EXISTS (SELECT FROM {births} WHERE {collection} = slice.name AND {code} = given.code OFFSET 0)
UNION ALL
SELECT stocktake_given, '' FROM unnest($1::text[]) AS stocktake_given
WHERE NOT (TABLE stocktake_cost) AND (SELECT {collection} IS NULL FROM {births} ORDER BY {collection} DESC LIMIT 1)
  AND EXISTS (SELECT FROM {births} WHERE {collection} IS NULL AND {code} = {given} OFFSET 0);
