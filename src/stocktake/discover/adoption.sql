-- name: free_sequences
-- Those that no column owns, which is how a site numbers codes such as ISS-17.
SELECT oid::regclass::text, relname FROM pg_class
WHERE relkind = 'S' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::oid)
  AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i'))
ORDER BY relname;

-- name: enum_labels
SELECT enumlabel::text FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
JOIN pg_enum ON enumtypid IN (t.oid, t.typbasetype)
WHERE attrelid = $1::oid AND attname = $2 ORDER BY enumsortorder;

-- name: checks_of_a_column
SELECT pg_get_constraintdef(c.oid) FROM pg_attribute
JOIN pg_constraint c ON c.contype = 'c' AND ((conrelid = attrelid AND conkey = ARRAY[attnum]) OR contypid = atttypid)
WHERE attrelid = $1::oid AND attname = $2 ORDER BY conname;
