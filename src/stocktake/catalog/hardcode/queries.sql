-- name: schema_exists
SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1);

-- name: objects
-- Each row: name, comment, source, and the names of what a function returns. A function with a standard SQL body
-- keeps no source text, and its definition has the body on the lines after the options.
WITH extension_members AS (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
SELECT c.relname, obj_description(c.oid, 'pg_class'), pg_get_viewdef(c.oid), NULL::text[]
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relkind IN ('v', 'm')
  AND ('pg_class'::regclass, c.oid) NOT IN (TABLE extension_members)
UNION ALL
SELECT p.proname, obj_description(p.oid, 'pg_proc'),
       CASE WHEN p.prosrc <> '' THEN p.prosrc
            ELSE substring(pg_get_functiondef(p.oid) FROM '\n((?:BEGIN ATOMIC|RETURN )(?:.|\n)*)') END,
       coalesce(
           (SELECT array_agg(name ORDER BY place)
            FROM unnest(p.proargnames, p.proargmodes) WITH ORDINALITY AS argument (name, mode, place)
            WHERE mode IN ('o', 'b', 't')),
           (SELECT array_agg(a.attname::text ORDER BY a.attnum)
            FROM pg_type t JOIN pg_attribute a ON a.attrelid = t.typrelid
            WHERE t.oid = p.prorettype AND a.attnum > 0 AND NOT a.attisdropped))
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
WHERE n.nspname = $1 AND p.prokind IN ('f', 'p') AND l.lanname IN ('sql', 'plpgsql')
  AND ('pg_proc'::regclass, p.oid) NOT IN (TABLE extension_members);
