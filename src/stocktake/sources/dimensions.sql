-- name: largest_groups
SELECT label, size, count(*) OVER (), sum(size) OVER ()::bigint
FROM ({labelled} GROUP BY 1) AS groups (label, size)
ORDER BY size DESC, label COLLATE "C"
LIMIT $1;
