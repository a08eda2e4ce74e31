-- name: select
SELECT {expressions} FROM {table} WHERE {filter} AND {also}

-- name: key
coalesce({column}::text, {null})

-- name: key_part
-- Escaping keeps ('a,b', 'c') and ('a', 'b,c') apart.
coalesce(replace(replace({column}::text, E'\\', E'\\\\'), ',', E'\\,'), {null})

-- name: shortened
CASE WHEN length({name}) > 200 THEN left({name}, 160) || '...' || md5({name}) ELSE {name} END

-- name: digest
md5(ROW({columns})::text)

-- name: title
coalesce(left(btrim({column}::text), 80), '')

-- name: no_title
''::text

-- name: near
{column} = ANY ($1::text[]::{type}[])

-- name: near_or_null
({column} = ANY ($1::text[]::{type}[]) OR {column} IS NULL)
