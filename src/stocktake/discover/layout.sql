-- name: url_decoded
convert_from((SELECT string_agg(CASE length(m[1]) WHEN 3 THEN decode(substr(m[1], 2), 'hex') ELSE convert_to(m[1], 'UTF8') END, '') FROM regexp_matches(split_part({value}, '?', 1), '%[0-9A-Fa-f]{{2}}|.', 'g') m), 'UTF8')

-- name: without_prefix
regexp_replace({value}, {pattern}, '')

-- name: after_prefix
substring({value} from {pattern})
