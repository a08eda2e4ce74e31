-- name: agreement
-- Stricter than the full comparison: whatever it cannot vouch for is left to that.
SELECT coalesce(bool_and(CASE
           WHEN wanted.state IS NULL THEN false
           WHEN wanted.state = '-' THEN held.points IS NULL
           WHEN held.points IS NULL THEN wanted.state = '?' OR wanted.chunks = '0'
           ELSE wanted.state = '?' OR (
               wanted.chunks IN ('', held.points::text)
               AND (wanted.version = '' OR wanted.version COLLATE "C" = ALL (ARRAY[held.lowest, held.highest])))
       END), true),
       coalesce(sum(held.points), 0)::bigint,
       count(*) FILTER (WHERE wanted.state = '?')
FROM (SELECT {expectations} FROM {table}) AS wanted (unit, state, version, chunks)
FULL JOIN (
    SELECT nullif({key}, '') COLLATE "C", count(*),
           min(coalesce({version}, '') COLLATE "C"), max(coalesce({version}, '') COLLATE "C")
    FROM {mirror} GROUP BY 1
) AS held (unit, points, lowest, highest) ON wanted.unit COLLATE "C" = held.unit
