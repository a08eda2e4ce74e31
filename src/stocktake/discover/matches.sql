-- name: for_each
-- For a path whose own subquery cannot take several values at once.
unnest(ARRAY(SELECT {path} FROM (SELECT {values}) AS each_value (it)))
