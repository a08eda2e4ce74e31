-- name: rows
SELECT {values} FROM {table} WHERE {near}

-- name: state
-- The three marks are PENDING, WANTED and UNWANTED. A pending row may have just left the index, or just joined it.
CASE WHEN {pending} THEN '?' WHEN {filter} AND {where} THEN '+' ELSE '-' END

-- name: recent
-- A time far in the future is a wrong one, and must not excuse its row for ever.
({changed} > now() - {grace} AND {changed} < now() + {grace})

-- name: recent_in_either_zone
-- A column with no zone holds UTC if a framework writes it, and local time if the database does.
(({changed} > localtimestamp - {grace} AND {changed} < localtimestamp + {grace})
 OR ({changed} > (now() AT TIME ZONE 'UTC') - {grace} AND {changed} < (now() AT TIME ZONE 'UTC') + {grace}))

-- name: among_uuids
{key} = ANY ($1::text[]::uuid[])

-- name: among_integers
{key} = ANY ($1::text[]::bigint[])

-- name: among_texts
{key} = ANY ($1::text[])
