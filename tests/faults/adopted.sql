-- A site's own issue table and outbox, as they are before `migrate`.
DROP SCHEMA IF EXISTS stocktake CASCADE;
DROP TABLE IF EXISTS system_issues, event_outbox, event_type_registry;

CREATE TABLE system_issues (
    id serial PRIMARY KEY, code text NOT NULL, title text NOT NULL, issue_type text DEFAULT 'theirs',
    status text DEFAULT 'open', source text DEFAULT 'theirs', coalesce_key text DEFAULT 'phantom:docs');
CREATE TABLE event_type_registry (event_type text PRIMARY KEY);
CREATE TABLE event_outbox (id serial PRIMARY KEY, event_type text NOT NULL, payload jsonb, lane text NOT NULL);

INSERT INTO system_issues (code, title) SELECT 'theirs', 'old ' || n FROM generate_series(1, 500) AS n;
INSERT INTO event_outbox (event_type, payload, lane)
SELECT 'theirs', jsonb_build_object('title', title), 'theirs' FROM system_issues;
