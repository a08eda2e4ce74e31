-- name: lock
-- NO KEY lets the site go on inserting rows that refer to these.
SELECT {unit} FROM {table} WHERE {filter} AND {near} AND {unit} = ANY ({units}::text[]) FOR NO KEY UPDATE {if_busy};

-- name: set
UPDATE {table} SET {name} = stocktake_value::{type}
FROM unnest({units}::text[], {values}::text[]) AS stocktake_new (stocktake_unit, stocktake_value)
WHERE {filter} AND {near} AND {unit} = stocktake_unit
RETURNING stocktake_unit, {column}::text;
