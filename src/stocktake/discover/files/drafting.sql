-- name: list
btrim(unnest(string_to_array({column}, {separator})))
