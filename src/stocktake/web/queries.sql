-- name: create
INSERT INTO {schema}.tokens (name, role, secret_hash) VALUES (%(name)s, %(role)s, %(hash)s)
ON CONFLICT (name) WHERE revoked_at IS NULL DO NOTHING;

-- name: list
SELECT name, role, created_at, last_used_at, revoked_at FROM {schema}.tokens ORDER BY revoked_at DESC, name;

-- name: revoke
UPDATE {schema}.tokens SET revoked_at = now() WHERE (name = %(name)s OR secret_hash = %(hash)s) AND revoked_at IS NULL
RETURNING name, role, created_at, last_used_at, revoked_at;

-- name: by_token
SELECT id AS token_id, name, role FROM {schema}.tokens WHERE secret_hash = %(hash)s AND revoked_at IS NULL;

-- name: by_session
SELECT token_id, t.name, t.role FROM {schema}.browser_sessions s JOIN {schema}.tokens t ON t.id = s.token_id
WHERE s.secret_hash = %(hash)s AND s.expires_at > now() AND t.revoked_at IS NULL;

-- name: was_revoked
SELECT t.revoked_at IS NOT NULL FROM {schema}.browser_sessions s JOIN {schema}.tokens t ON t.id = s.token_id
WHERE s.secret_hash = %(hash)s;

-- name: note_use
-- At most once a minute, so that reading does not turn into a stream of writes.
UPDATE {schema}.tokens SET last_used_at = now()
WHERE id = %(id)s AND coalesce(last_used_at < now() - interval '1 minute', true);

-- name: open_session
WITH expired AS (DELETE FROM {schema}.browser_sessions WHERE expires_at < now() - %(kept)s)
INSERT INTO {schema}.browser_sessions VALUES (%(hash)s, %(token_id)s, now() + %(length)s);

-- name: close_session
DELETE FROM {schema}.browser_sessions WHERE secret_hash = %(hash)s;
