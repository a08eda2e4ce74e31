-- name: url_decoded
-- Escapes that are not shaped like UTF-8 stay as they are, or one old link would fail the whole check.
convert_from((SELECT string_agg(CASE length(m[1]) WHEN 1 THEN convert_to(m[1], 'UTF8') ELSE decode(replace(m[1], '%', ''), 'hex') END, '') FROM regexp_matches(split_part({value}, '?', 1), '%(?!00)[0-7][0-9a-f]|%(?:c[2-9a-f]|d[0-9a-f]|(?:e[0-9a-f]|f[0-4]%[89ab][0-9a-f])%[89ab][0-9a-f])%[89ab][0-9a-f]|.', 'gi') m), 'UTF8')

-- name: without_prefix
regexp_replace({value}, {pattern}, '')

-- name: after_prefix
substring({value} from {pattern})
