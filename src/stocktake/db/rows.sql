-- name: select
SELECT {expressions} FROM {table} WHERE {filter} AND {also}

-- name: key
coalesce({column}::text, {null})

-- name: key_part
-- Escaping keeps ('a,b', 'c') and ('a', 'b,c') apart.
coalesce(replace(replace({column}::text, E'\\', E'\\\\'), ',', E'\\,'), {null})

-- name: place
-- A row that lies in a partition or a child table has that table's name first.
concat(nullif({table}.tableoid, {oid}::oid)::regclass, {table}.ctid)

-- name: digest
md5(ROW({table}.*)::text)

-- name: near
{column} = ANY ($1::text[]::{type}[])

-- name: near_or_null
({column} = ANY ($1::text[]::{type}[]) OR {column} IS NULL)
