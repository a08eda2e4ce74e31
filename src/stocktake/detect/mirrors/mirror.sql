-- name: is_wanted
(({filter} AND {where}) IS TRUE)

-- name: or_empty
coalesce({value}, '')

-- name: size
octet_length({text})

-- name: wanted_among
({near} AND {is_wanted} AND {unit} = ANY ({units}::text[]))
