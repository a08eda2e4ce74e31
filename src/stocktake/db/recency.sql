-- name: never
false

-- name: moment
(({changed} > now() - {grace} AND {changed} < now() + {grace}) IS TRUE)

-- name: moment_without_zone
-- Such a column holds UTC if a framework writes it, and local time if the database does.
((({changed} > localtimestamp - {grace} AND {changed} < localtimestamp + {grace})
  OR ({changed} > (now() AT TIME ZONE 'UTC') - {grace} AND {changed} < (now() AT TIME ZONE 'UTC') + {grace})) IS TRUE)

-- name: day
-- The change may have come at any time of that day.
(({changed} BETWEEN least(localtimestamp - {grace}, (now() AT TIME ZONE 'UTC') - {grace})::date
                AND greatest(localtimestamp + {grace}, (now() AT TIME ZONE 'UTC') + {grace})::date) IS TRUE)

-- name: since_1970
-- Seconds and milliseconds cannot be mistaken for each other, as they differ a thousandfold.
((abs({changed}::float8 - (SELECT date_part('epoch', now()))) < {seconds}
  OR abs({changed}::float8 / 1000 - (SELECT date_part('epoch', now()))) < {seconds}) IS TRUE)
