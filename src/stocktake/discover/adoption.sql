-- name: free_sequences
-- Those that no column owns, which is how a site numbers codes such as ISS-17.
SELECT oid::regclass::text, relname FROM pg_class
WHERE relkind = 'S' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::oid)
  AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i'))
ORDER BY relname;
