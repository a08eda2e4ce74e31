-- name: narrowed
SELECT {kept} FROM ({values}) AS claims ({names}) WHERE {condition}

-- name: joined
concat({parts})

-- name: may_name
-- Passes over only ASCII paths that end in a name, whose base name is none of $1 and whose stem is none of $2. Whether any other
-- value names a file is too subtle for SQL.
lower(split_part({value}, '/', -1) COLLATE "C") = ANY ($1::text[])
OR (cardinality($2::text[]) > 0 AND regexp_replace(split_part({value}, '/', -1), '(.)[.][^.]*$', '\1') = ANY ($2::text[]))
OR octet_length({value}) <> length({value}) OR getdatabaseencoding() <> 'UTF8'
OR right({value}, 1) IN ('/', '.') OR strpos({value}, '://') > 0 OR ($3 AND {value} ~ '[%?#+]')

-- name: is_odd
-- Only such a value can lead out of a root that holds no link.
left({value}, 1) = '/' OR strpos({value}, '//') > 0 OR strpos({value}, '..') > 0
