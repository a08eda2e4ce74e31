-- name: matches
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s AND {matches};

-- name: places
-- Takes the matches in any order, in one plain pass. The planner expects an equality to be rare, and so plans for the
-- whole pass, in parallel. Otherwise it would count on reaching the limit soon.
SELECT ctid::text FROM {schema}.issue_units WHERE finding_id = %(finding)s AND ({matches})::int = 1 LIMIT %(limit)s;

-- name: at_places
-- OFFSET keeps the planner from walking the whole index to spare itself a small sort.
SELECT unit, detail FROM {schema}.issue_units WHERE ctid = ANY (%(places)s::tid[]) OFFSET 0;

-- name: count_units
SELECT count(*) FROM ({rows}) matches;

-- name: window
SELECT unit AS name, detail FROM ({rows}) matches
ORDER BY {schema}.unit_order(unit) COLLATE "C", unit COLLATE "C" LIMIT %(limit)s OFFSET %(offset)s;

-- name: after
-- WITH TIES keeps units that sort alike on one page, because the next page starts after all of them.
SELECT unit AS name, detail FROM ({rows}) matches
WHERE %(after)s::text IS NULL OR {schema}.unit_order(unit) COLLATE "C" > {schema}.unit_order(%(after)s)
ORDER BY {schema}.unit_order(unit) COLLATE "C" FETCH FIRST (%(limit)s) ROWS WITH TIES;
