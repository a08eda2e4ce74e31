-- name: is_filled
{column}::text <> ''

-- name: is_among
{value} = ANY ({values}::text[])

-- name: is_new_kind
coalesce({value}, '') <> ALL ({values}::text[])

-- name: holds_any
lower(concat_ws(' ', {columns}) COLLATE "C") ~ {pattern}
