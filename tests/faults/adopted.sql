-- A site's own issue table and outbox, as they are before `migrate`, with rules that Stocktake must fit in with.
DROP SCHEMA IF EXISTS stocktake CASCADE;
DROP TABLE IF EXISTS system_issues, event_outbox, event_type_registry, issue_births;

CREATE TABLE system_issues (
    id serial PRIMARY KEY, code text NOT NULL, title text NOT NULL, issue_type text DEFAULT 'theirs',
    severity text CHECK (severity IN ('note', 'warning', 'alarm')), status text DEFAULT 'open',
    source text DEFAULT 'theirs', coalesce_key text DEFAULT 'phantom:docs');
CREATE TABLE event_type_registry (event_type text PRIMARY KEY, lane text NOT NULL);
CREATE TABLE event_outbox (
    id serial PRIMARY KEY, event_type text NOT NULL, lane text NOT NULL, about_table text NOT NULL, about_ref text);
CREATE TABLE issue_births (issue int PRIMARY KEY);

INSERT INTO event_type_registry VALUES ('theirs', 'theirs'), ('issue_opened', 'fast'), ('issue_resolved', 'slow');
INSERT INTO system_issues (code, title) SELECT 'theirs', 'old ' || n FROM generate_series(1, 500) AS n;
INSERT INTO event_outbox (event_type, lane, about_table, about_ref)
SELECT 'theirs', 'theirs', 'titles', title FROM system_issues;

CREATE OR REPLACE FUNCTION demand_the_types_lane() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (NEW.event_type, NEW.lane) NOT IN (SELECT event_type, lane FROM event_type_registry) THEN
        RAISE 'an event must be in the lane of its type';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER lane BEFORE INSERT ON event_outbox FOR EACH ROW EXECUTE FUNCTION demand_the_types_lane();

-- It emits for a new issue and a resolved one. A reopening is left to Stocktake.
CREATE OR REPLACE FUNCTION tell_of_an_issue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO issue_births SELECT NEW.id WHERE TG_OP = 'INSERT';
    INSERT INTO event_outbox (event_type, lane, about_table, about_ref)
    SELECT event_type, lane, TG_TABLE_NAME, NEW.id FROM event_type_registry
    WHERE event_type = CASE WHEN TG_OP = 'INSERT' THEN 'issue_opened' WHEN NEW.status = 'resolved' THEN 'issue_resolved' END
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE OF status ON system_issues FOR EACH ROW EXECUTE FUNCTION tell_of_an_issue();
