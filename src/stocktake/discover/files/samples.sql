-- name: short_text
left({column}::text, 20000)

-- name: array
left(to_jsonb({column})::text, 20000)

-- name: bytes
-- Only a digest or a key is of use, and asking for the length fetches nothing.
CASE WHEN octet_length({column}) <= 128 THEN encode({column}, 'hex') END

-- name: time
extract(epoch FROM {column})::text

-- name: is_among
{column} = ANY ({values}::text[]::{type}[])
