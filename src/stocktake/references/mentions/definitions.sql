-- name: list
-- Of views and defaults, only those with a constant that could be a name, since reading one locks its tables.
-- Such a constant has a variable length, or that of a `uuid` or a `name`.
WITH defined (kind, oid, namespace, name, part, tree) AS (
    SELECT 'view', c.oid, c.relnamespace, c.relname, 'definition', rule.ev_action::text
    FROM pg_class c JOIN pg_rewrite rule ON rule.ev_class = c.oid AND rule.rulename = '_RETURN'
    WHERE c.oid >= 16384
    UNION ALL
    SELECT 'default', d.oid, c.relnamespace, c.relname, a.attname, d.adbin::text
    FROM pg_attrdef d JOIN pg_class c ON c.oid = d.adrelid AND NOT c.relispartition
    JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
    UNION ALL
    SELECT 'function', p.oid, p.pronamespace, p.proname, 'definition', NULL FROM pg_proc p
    WHERE p.oid >= 16384 AND p.prokind IN ('f', 'p')
)
SELECT kind, defined.oid, n.nspname, name, part FROM defined JOIN pg_namespace n ON n.oid = namespace
WHERE n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', $1)
  AND (tree IS NULL OR tree ~ ':constlen (-1|16|64) ')
  AND NOT EXISTS (
      SELECT FROM pg_depend
      WHERE classid = CASE kind WHEN 'view' THEN 'pg_class'::regclass WHEN 'function' THEN 'pg_proc'::regclass END
        AND objid = defined.oid AND deptype = 'e')
ORDER BY 3, 4, 5, 2;

-- name: texts
SELECT CASE kind WHEN 'view' THEN pg_get_viewdef(id) WHEN 'function' THEN pg_get_functiondef(id)
                 ELSE (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = id) END
FROM unnest($1::text[], $2::oid[]) WITH ORDINALITY AS wanted (kind, id, place) ORDER BY place;
