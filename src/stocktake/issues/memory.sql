-- name: recall
SELECT key_hash::text, key, value FROM {schema}.notes
WHERE topic = %(topic)s AND key_hash > %(after)s::uuid ORDER BY notes.key_hash LIMIT %(limit)s;

-- name: units
SELECT unit FROM {schema}.issue_units
WHERE finding_id = (SELECT id FROM {schema}.findings WHERE coalesce_key = %(coalesce_key)s);

-- name: has_new_units
SELECT EXISTS (SELECT FROM {schema}.scans) AND EXISTS (
    SELECT unnest(%(names)s::text[])
    EXCEPT
    SELECT u.unit FROM {schema}.issue_units u JOIN {schema}.findings f ON f.id = u.finding_id
    WHERE f.coalesce_key = %(coalesce_key)s AND {schema}.unit_order(u.unit) COLLATE "C" = ANY (
        ARRAY(SELECT {schema}.unit_order(name) FROM unnest(%(names)s::text[]) AS name)));

-- name: forget
DELETE FROM {schema}.notes
WHERE topic = %(topic)s AND key_hash = ANY (ARRAY(SELECT md5(key)::uuid FROM unnest(%(keys)s::text[]) AS key));

-- name: remember
INSERT INTO {schema}.notes AS known (topic, key_hash, key, value)
SELECT %(topic)s, md5(key)::uuid, key, value FROM unnest(%(keys)s::text[], %(values)s::text[]) AS note (key, value)
ON CONFLICT (topic, key_hash) DO UPDATE SET value = excluded.value WHERE known.value <> excluded.value;

-- name: evidence_head
SELECT version, seen_at, (
    SELECT coalesce(sum(octet_length(added) + octet_length(removed)), 0) FROM {schema}.evidence_pages WHERE subject = %(subject)s
) AS size
FROM {schema}.evidence WHERE subject = %(subject)s;

-- name: evidence_pages
SELECT bucket, first_number, last_number, added, removed FROM {schema}.evidence_pages
WHERE subject = %(subject)s AND bucket >= %(start)s AND bucket < %(end)s ORDER BY bucket, last_number;

-- name: start_evidence
INSERT INTO {schema}.evidence (subject, version, seen_at) VALUES (%(subject)s, %(version)s, %(seen_at)s)
ON CONFLICT DO NOTHING RETURNING true;

-- name: advance_evidence
UPDATE {schema}.evidence SET version = %(version)s, seen_at = %(seen_at)s
WHERE subject = %(subject)s AND version = %(version_read)s AND seen_at = %(seen_at_read)s RETURNING true;

-- name: drop_merged_pages
DELETE FROM {schema}.evidence_pages
WHERE subject = %(subject)s AND bucket = %(bucket)s AND last_number BETWEEN %(first_number)s AND %(last_number)s;

-- name: copy_pages
COPY {schema}.evidence_pages (subject, bucket, first_number, last_number, added, removed) FROM STDIN (FORMAT binary);

-- name: forget_evidence
DELETE FROM {schema}.evidence WHERE starts_with(subject, %(prefix)s) AND subject <> ALL (%(subjects)s::text[]);
