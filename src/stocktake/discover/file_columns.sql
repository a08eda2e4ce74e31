-- name: is_short
-- pg_column_size fetches nothing, so a value that is stored out of line is passed over for free.
pg_column_size({column}) < 1100 AND {column}::text <> ''

-- name: is_long
pg_column_size({column}) BETWEEN 1100 AND 20000

-- name: text
(regexp_matches({value}::text, unnest(ARRAY[{patterns}]), 'g'))[1]

-- name: array
unnest({value})

-- name: json
(jsonb_path_query({value}::jsonb, '$[*] ? (@.type() == "string")') #>> ARRAY[]::text[])

-- name: list
regexp_split_to_table({value}::text, {separator})

-- name: stem
(nullif({value}::text, '') || coalesce('.' || nullif(ltrim({extension}::text, '.'), ''), ''))
