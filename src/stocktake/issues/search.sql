-- Other sources' rows have no index but their key, and may hold anything. Each query reads them at most once.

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

-- name: own_page
SELECT issue.* FROM {matches}
ORDER BY holds DESC, array_position(ARRAY['critical', 'high', 'warning', 'info'], severity), urgency, coalesce_key
LIMIT %(limit)s OFFSET %(offset)s;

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

-- name: conditions_found
SELECT DISTINCT condition FROM {schema}.findings;
