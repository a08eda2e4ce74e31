-- name: absent
NOT EXISTS (SELECT FROM {target} WHERE {equal} AND {also})

-- name: table_as
{part} AS {alias}

-- name: part_as
(SELECT * FROM {part}) AS {alias}

-- name: respelled
(coalesce(({uuid})::text, {value}) COLLATE "C")

-- name: oddly_spelled
-- The cheap tests come first, and settle nearly every row.
CASE WHEN octet_length({value}) >= 32 AND (octet_length({value}) <> 36 OR {value} <> lower({value} COLLATE "C"))
     THEN ({uuid}) IS NOT NULL END

-- name: zero_padded
-- The range lets an index find the few such keys, where parsing every key would read the whole table.
({target} >= '0' AND {target} < '1' AND {equal})

-- name: json_scalar
({value} #>> ARRAY[]::text[])

-- name: as_integer
-- Nested CASE is the only way to make PostgreSQL test before it casts.
CASE WHEN {value} ~ '^[ ]*[+-]?[0-9]{{1,40}}([.]0{{1,40}})?[ ]*$' THEN
    CASE WHEN {value}::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 THEN {value}::numeric::bigint END
END

-- name: as_number
CASE WHEN {value} ~ '^[ ]*[+-]?[0-9]{{1,100}}([.][0-9]{{1,100}})?[ ]*$' THEN {value}::numeric END

-- name: as_uuid
-- Any case, with or without hyphens, braces and the URN prefix. btrim tests for hex far faster than a regex.
CASE WHEN octet_length({value}) BETWEEN 32 AND 50 THEN
    CASE WHEN octet_length(translate(replace(lower({value}), 'urn:uuid:', ''), '-{{}} ', '')) = 32
          AND btrim(replace(lower({value}), 'urn:uuid:', ''), '0123456789abcdef-{{}} ') = ''
         THEN translate(replace(lower({value}), 'urn:uuid:', ''), '-{{}} ', '')::uuid END
END
