-- name: recall
SELECT key_hash, key, value FROM {schema}.notes
WHERE topic = %(topic)s AND key_hash > %(after)s ORDER BY key_hash LIMIT %(limit)s;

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
