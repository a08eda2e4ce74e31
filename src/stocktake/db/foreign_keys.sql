-- name: all
-- A key binds nothing if it was never validated, or if someone has switched off its triggers.
SELECT k.conname, k.conrelid, k.confrelid, pairs.columns, pairs.targets,
       k.convalidated AND k.oid NOT IN (SELECT tgconstraint FROM pg_trigger WHERE tgenabled IN ('D', 'R')),
       k.confdeltype::text
FROM pg_constraint k, LATERAL (
    SELECT array_agg(own.attname::text ORDER BY place) AS columns, array_agg(other.attname::text ORDER BY place) AS targets
    FROM unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair (own_number, other_number, place)
    JOIN pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = own_number
    JOIN pg_attribute other ON other.attrelid = k.confrelid AND other.attnum = other_number
) pairs
WHERE k.contype = 'f' AND k.conparentid = 0
ORDER BY k.conrelid, k.conname;
