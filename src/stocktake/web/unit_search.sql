-- name: page
-- WITH TIES keeps units that sort alike on one page, because the next page starts after all of them.
SELECT unit FROM {schema}.issue_units
WHERE finding_id = %(finding)s
  AND (%(after)s::text IS NULL OR {schema}.unit_order(unit) COLLATE "C" > {schema}.unit_order(%(after)s))
ORDER BY {schema}.unit_order(unit) COLLATE "C" FETCH FIRST (%(limit)s) ROWS WITH TIES;

-- name: search
-- Takes the first matches in any order: walking the index, or sorting every match, costs several plain passes.
SELECT unit FROM (
    SELECT unit FROM {schema}.issue_units
    WHERE finding_id = %(finding)s AND {matches}
    LIMIT %(limit)s + 1
) matches ORDER BY {schema}.unit_order(unit) COLLATE "C";
