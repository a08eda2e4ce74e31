-- name: log
INSERT INTO {schema}.events (
    event_type, ref_table, ref_id, outbox_id, finding_id, scan_id, unit_count, severity, actor, note)
VALUES (%(event_type)s, %(ref_table)s, %(ref_id)s, %(outbox_id)s, %(finding_id)s, %(scan_id)s, %(unit_count)s,
        %(severity)s, %(actor)s, %(note)s)
RETURNING id;

-- name: recent
{events} WHERE %(finding_id)s::bigint IS NULL OR e.finding_id = %(finding_id)s
ORDER BY e.id DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: find
{events} WHERE e.id = %(id)s;

-- name: count
SELECT count(*) FROM {schema}.events;
