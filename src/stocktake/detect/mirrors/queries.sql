-- name: screening
-- One row for each key that does not plainly agree, one for the points without a key, and one for all the rest.
-- The last six columns are the fields of Counts.
SELECT agrees, CASE WHEN NOT agrees THEN key END, bool_or(is_wanted IS NULL),
       coalesce(sum(points), 0)::bigint, count(*) FILTER (WHERE is_wanted), count(*) FILTER (WHERE is_recent),
       coalesce(sum(points) FILTER (WHERE is_wanted IS NOT NULL), 0)::bigint,
       coalesce(sum(versions), 0)::bigint, coalesce(sum(texts), 0)::bigint
FROM (
    SELECT key, is_wanted, is_recent, points, versions, texts,
           CASE WHEN is_wanted IS NULL THEN false
                WHEN NOT is_wanted THEN coalesce(vectors, 0) = 0
                WHEN coalesce(vectors, 0) = 0 THEN chunks = '0'
                ELSE chunks IN ('', vectors::text)
                     AND (version = '' OR (versions = points AND version = lowest AND version = highest))
           END AS agrees
    FROM (SELECT {row_key} COLLATE "C", {is_wanted}, {is_recent}, {version} COLLATE "C", {chunks} FROM {rows})
        AS expected (key, is_wanted, is_recent, version, chunks)
    FULL JOIN (
        SELECT {point_key}, count(*), count({vector}), count({counted_text}), count({point_version}),
               min({point_version} COLLATE "C"), max({point_version} COLLATE "C")
        FROM {points} WHERE {filter} GROUP BY 1
    ) AS held (key, points, vectors, texts, versions, lowest, highest) USING (key)
) AS compared
GROUP BY 1, 2;

-- name: own_texts
SELECT {row_key} COLLATE "C" AS key, {own_key} COLLATE "C" AS own_key, {unit} COLLATE "C" AS unit,
       {is_recent} AS is_recent,
       {title}::text COLLATE "C" AS title, {text} COLLATE "C" AS body
FROM {rows} WHERE {is_wanted} AND {near}

-- name: chunks
SELECT {point_key} AS key, {point_text} COLLATE "C" AS chunk
FROM {points} WHERE {filter} AND {vector} IS NOT NULL AND {point_text} IS NOT NULL

-- name: prefer_hashing
-- The planner has no statistics for these keys. Left to itself, it loops over a table, or sorts all the text on disk.
SELECT set_config('enable_nestloop', 'off', true), set_config('enable_mergejoin', 'off', true),
       set_config('enable_sort', 'off', true);

-- name: doubted_keys
-- Nearly every chunk is found as it is, at a place of its own. Only the rest need comparing without their spacing.
SELECT key FROM (
    SELECT key, strpos(body, btrim(chunk, E' \t\r\n')) AS place FROM ({own}) AS own JOIN ({chunks}) AS held USING (key)
) AS found
GROUP BY key, place HAVING place = 0 OR count(*) > 1

-- name: text_faults
WITH stocktake_doubted AS MATERIALIZED ({doubted})
SELECT is_recent, own_key, unit, md5(body), absent, repeated, title
FROM (
    SELECT key, min(own_key) AS own_key, min(unit) AS unit, bool_or(is_recent) AS is_recent, min(title) AS title,
           string_agg({body_without_spacing}, ' ' ORDER BY md5(body)) AS body
    FROM ({own}) AS own WHERE key IN (TABLE stocktake_doubted) GROUP BY key
) AS own
JOIN (
    SELECT key, array_agg({chunk_without_spacing}) AS chunks
    FROM ({chunks}) AS held WHERE key IN (TABLE stocktake_doubted) GROUP BY key
) AS held USING (key)
CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE times = 0), count(*) FILTER (WHERE times > 0 AND times < copies)
    FROM (SELECT chunk, count(*) AS copies FROM unnest(chunks) AS chunk WHERE chunk <> '' GROUP BY chunk) AS indexed
    CROSS JOIN LATERAL (
        -- Chunks may overlap, so each search begins one character after the start of the last occurrence.
        WITH RECURSIVE search (number, place, step) AS (
            SELECT 1, 0, strpos(body, chunk)
            UNION ALL
            SELECT number + 1, place + step, strpos(substr(body, place + step + 1), chunk)
            FROM search WHERE step > 0 AND number < copies
        )
        SELECT count(*) FILTER (WHERE step > 0) AS times FROM search
    ) AS occurrences
) AS verdict (absent, repeated)
WHERE absent + repeated > 0;
