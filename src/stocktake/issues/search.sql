-- Other sources' rows have no index but their key, and may hold anything. Each query reads them at most once.

-- name: wanted
-- An unknown or absent status counts as open, so that the default view hides nothing.
(%(status)s = 'all' OR %(status)s = CASE lower(status::text COLLATE "C")
    WHEN 'resolved' THEN 'resolved' WHEN 'closed' THEN 'resolved' WHEN 'archived' THEN 'archived' ELSE 'open' END)
AND (%(severity)s = 'all' OR lower(severity::text COLLATE "C") = %(severity)s)
AND (%(type)s = '' OR coalesce(issue_type::text, '(none)') = %(type)s)
AND (%(issue_type)s = '' OR coalesce(issue_type::text, '(none)') = %(issue_type)s);

-- name: short_lists
SELECT f.id, concat_ws(E'\n', summary, coalesce_key, title, registry.name) AS text
FROM {schema}.findings f LEFT JOIN {schema}.registries registry ON registry.code = f.registry_code
LEFT JOIN unnest(%(conditions)s::text[], %(titles)s::text[]) AS kind (condition, title) USING (condition)
WHERE holds AND units_kept BETWEEN 1 AND %(most)s;

-- name: with_a_unit
SELECT DISTINCT finding_id FROM {schema}.issue_units WHERE finding_id = ANY (%(findings)s::bigint[]) AND {matches};

-- name: avoid_loops
SET LOCAL enable_nestloop = off;

-- name: allow_loops
SET LOCAL enable_nestloop TO DEFAULT;

-- name: own_matches
({own}) issue
LEFT JOIN (SELECT code, name FROM {schema}.registries) registry ON registry.code = issue.registry_code
LEFT JOIN unnest(%(conditions)s::text[], %(titles)s::text[]) AS kind (condition, title) USING (condition)
WHERE %(source)s IN ('', 'stocktake', {source}) AND %(condition)s IN ('', condition) AND {wanted}
  AND %(scope)s IN ('', entity_code, registry_code) AND ({found} OR finding_id = ANY (%(by_a_unit)s::bigint[]));

-- name: own_page
SELECT issue.* FROM {matches}
ORDER BY holds DESC, array_position(ARRAY['critical', 'high', 'warning', 'info'], severity), urgency, coalesce_key
LIMIT %(limit)s OFFSET %(offset)s;

-- name: all_rows
{issues};

-- name: newest_rows
(SELECT * FROM {issues} ORDER BY id DESC LIMIT 3000);

-- name: other_matches
{rows} i
WHERE (%(source)s IN ('', 'others') OR coalesce(source::text, '(none)') = %(source)s)
  AND (%(scope)s = '' OR entity_code::text = %(scope)s) AND {wanted}
  AND ({found} OR issue_type::text = ANY (%(named_types)s::text[]))
  AND (source::text = {source} AND coalesce_key::text IN (SELECT issue_key FROM {schema}.findings)) IS NOT TRUE;

-- name: other_columns
-- The driver cannot read a time such as 'infinity'.
id, left(title::text, 2000) AS title, source::text, coalesce_key::text, issue_type::text,
lower(severity::text) AS severity, lower(status::text) AS status, entity_type::text, entity_code::text,
occurrence_count::bigint, reopen_count::bigint,
CASE WHEN first_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN first_seen_at::timestamptz END
    AS first_seen_at,
CASE WHEN last_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN last_seen_at::timestamptz END
    AS last_seen_at;

-- name: other_page
-- Only the page's own rows have their columns worked out, however many are skipped.
SELECT {columns}, page.total
FROM (SELECT id, count(*) OVER () AS total FROM {matches} ORDER BY id DESC LIMIT %(limit)s OFFSET %(offset)s) page
JOIN {issues} USING (id) ORDER BY id DESC;

-- name: count
SELECT count(*) FROM {matches};

-- name: other_by_id
SELECT {columns}, left(evidence_snapshot::text, 100000) AS evidence FROM {issues} WHERE id = %(value)s;

-- name: other_by_key
SELECT {columns}, left(evidence_snapshot::text, 100000) AS evidence FROM {issues}
WHERE coalesce_key::text = %(value)s ORDER BY id DESC LIMIT 1;

-- name: choices
WITH pairs AS (
    SELECT coalesce(source::text, '(none)') AS source, coalesce(issue_type::text, '(none)') AS type
    FROM (SELECT source, issue_type FROM {issues} GROUP BY source, issue_type) present
)
SELECT ARRAY(SELECT DISTINCT source FROM pairs WHERE source NOT IN ({source}, '') ORDER BY 1 LIMIT 200) AS sources,
       ARRAY(SELECT DISTINCT type FROM pairs WHERE type <> '' ORDER BY 1 LIMIT 200) AS types;
