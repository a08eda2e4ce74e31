-- Who may use the web surface. Secrets are long and random, so a plain SHA-256 of each is all that is kept.

CREATE TABLE tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL CONSTRAINT known_role CHECK (role IN ('viewer', 'approver')),
    secret_hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX one_live_token_per_name ON tokens (name) WHERE revoked_at IS NULL;

-- A browser holds one of these in place of the token, so that signing out really ends its access.
CREATE TABLE browser_sessions (
    secret_hash bytea PRIMARY KEY,
    token_id bigint NOT NULL REFERENCES tokens,
    expires_at timestamptz NOT NULL
);
