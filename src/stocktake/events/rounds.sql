-- name: open
INSERT INTO {schema}.rounds (waiting) VALUES (%(waiting)s::integer[]) RETURNING id;

-- name: finish
UPDATE {schema}.rounds
SET waiting = array_remove(waiting, %(number)s::integer), complete = complete AND %(complete)s,
    site_checks = site_checks OR %(site_checks)s
WHERE id = %(round_id)s AND %(number)s = ANY (waiting)
RETURNING cardinality(waiting) = 0 AS is_over, complete, site_checks;
