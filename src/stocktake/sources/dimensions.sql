-- name: column
nullif(left({column}::text, 200), '')

-- name: prefix
substring(left({column}::text, 200) COLLATE "C" FROM '^([A-Za-z][A-Za-z0-9]{{0,15}})[-_][^ ]+$')

-- name: folder
substring(left({column}::text, 1000) COLLATE "C" FROM '^(.+)/')

-- name: top_folder
substring(left({column}::text, 1000) COLLATE "C" FROM '^[./]*([^/]+)/')

-- name: month
to_char({column}, 'YYYY-MM')

-- name: year
to_char({column}, 'YYYY')

-- name: in_utc
({column} AT TIME ZONE 'UTC')

-- name: groups
SELECT label, size, count(*) OVER (), sum(size) OVER ()::bigint
FROM ({labelled} GROUP BY 1) AS groups (label, size)
ORDER BY size DESC, label COLLATE "C"
LIMIT $1;

-- name: all_groups
{labelled} GROUP BY 1;
