-- name: ratify
UPDATE {schema}.definitions SET ratified_by = %(by)s, ratified_at = now()
WHERE condition = %(condition)s AND ratified_at IS NULL;

-- name: definition
SELECT condition, status, ratified_by, ratified_at FROM {schema}.definitions WHERE condition = %(condition)s;

-- name: codes
SELECT code FROM {schema}.registries;

-- name: pin
INSERT INTO {schema}.pins (code) VALUES (%(code)s) ON CONFLICT (code) WHERE removed_at IS NULL DO NOTHING RETURNING id;

-- name: unpin
UPDATE {schema}.pins SET removed_at = now() WHERE code = %(code)s AND removed_at IS NULL RETURNING id;

-- name: find_pin
SELECT id, code, pinned_at, removed_at FROM {schema}.pins WHERE id::text = %(id)s;
