-- name: text
{value}::text

-- name: json
to_jsonb({value})

-- name: json_text
(to_jsonb({value}) #>> ARRAY[]::text[])

-- name: member
({value} -> {name}::text)

-- name: path
{steps}::text[]

-- name: kind_at
{typeof}({value} #> {path})

-- name: text_at
-- A list's own text starts with the mark. SQL cannot follow a path through a list, or into JSON within a string.
coalesce({value} #>> {path}, CASE WHEN ARRAY[{kinds}] && ARRAY['array', 'string'] THEN '[' END)

-- name: is_not_null
{value} IS NOT NULL

-- name: one_if
CASE WHEN {condition} THEN 1 END
