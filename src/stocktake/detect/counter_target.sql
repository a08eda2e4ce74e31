-- name: foreign_keys
-- A key to a partitioned table is repeated for each partition, with the first as its parent.
SELECT own.attname::text, k.confrelid, target.relname::text, other.attname::text, cardinality(k.conkey) = 1
FROM pg_constraint k
CROSS JOIN unnest(k.conkey, k.confkey) AS pair (own_number, other_number)
JOIN pg_class target ON target.oid = k.confrelid
JOIN pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = own_number
JOIN pg_attribute other ON other.attrelid = k.confrelid AND other.attnum = other_number
WHERE k.contype = 'f' AND k.conrelid = $1::oid
  AND NOT EXISTS (SELECT FROM pg_constraint parent WHERE parent.oid = k.conparentid AND parent.conrelid = k.conrelid);
