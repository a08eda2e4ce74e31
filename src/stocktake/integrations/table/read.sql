-- name: text
{value}::text

-- name: json
to_jsonb({value})

-- name: json_text
(to_jsonb({value}) #>> ARRAY[]::text[])
