-- name: callable_routines
-- The site's own functions and procedures that need no arguments. Only text is read: nothing is called.
SELECT CASE WHEN pg_function_is_visible(p.oid) THEN p.proname::text ELSE n.nspname || '.' || p.proname END,
       pg_get_functiondef(p.oid)
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind IN ('f', 'p') AND p.pronargs = p.pronargdefaults
  AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
  AND n.nspname !~ '^pg_' AND n.nspname <> ALL ($1::text[] || 'information_schema'::text)
  AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
ORDER BY 1;

-- name: triggers_on
-- Each trigger's definition, with its WHEN clause, and the text of its function.
SELECT pg_get_triggerdef(t.oid) || ' ' || p.prosrc FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
WHERE t.tgrelid = ANY ($1::oid[]) AND NOT t.tgisinternal AND t.tgenabled <> 'D' ORDER BY t.tgname;

-- name: trigger_functions_naming
SELECT prosrc FROM pg_proc WHERE prorettype = 'trigger'::regtype AND strpos(prosrc, $1) > 0 ORDER BY proname;

-- name: column_default
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
WHERE adrelid = $1::oid AND attname = $2;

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
