-- name: among_uuids
{key} = ANY ($1::text[]::uuid[])

-- name: among_integers
{key} = ANY ($1::text[]::bigint[])

-- name: among_texts
{key} = ANY ($1::text[])
