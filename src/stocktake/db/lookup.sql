-- name: held
SELECT {value} FROM {part} WHERE {value} IS NOT NULL AND {also};

-- name: not_held
SELECT stocktake_given FROM unnest($1::text[]) AS stocktake_given WHERE {fails};
