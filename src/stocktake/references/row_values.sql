-- name: text
coalesce({value}::text, '')

-- name: json_text
coalesce({value} #>> ARRAY[]::text[], '')

-- name: date_text
-- As JSON, a date is written the same whatever the session's DateStyle.
coalesce(to_json({value}) #>> ARRAY[]::text[], '')

-- name: hex_text
coalesce(encode({value}, 'hex'), '')

-- name: array_as_json
to_jsonb({value})

-- name: text_as_json
(CASE WHEN ltrim({value}::text, E' \t\r\n') ~ '^[[{{]' THEN {value}::text::jsonb END)

-- name: member
({value} #> ARRAY[{key}]::text[])

-- name: each
-- The odd names keep a configured `where` from meeting a second column of the name that it uses.
 LEFT JOIN LATERAL jsonb_path_query({value}::jsonb, 'strict $.**{{1}}') AS {alias} ("stocktake value") ON true

-- name: parent
 LEFT JOIN (SELECT {key} AS "stocktake key", {column} AS "stocktake value" FROM {table}) AS {alias}
 ON {alias}."stocktake key" = {value}

-- name: select
SELECT {expressions} FROM {table} {joins} WHERE {condition}
