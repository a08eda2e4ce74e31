-- name: has_value_like
-- The subquery lets the value be one of several in a row.
EXISTS (SELECT FROM (SELECT {value}) AS each_value (it) WHERE it COLLATE "C" ~ {pattern})

-- name: is_like
{column}::text COLLATE "C" ~ {pattern}
