-- A library that had a catalog, birth records, issues and an outbox, each with rules of its own, before Stocktake.

CREATE TABLE birth_registry (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, entity_code varchar(60) NOT NULL UNIQUE, collection_name text NOT NULL,
    status text NOT NULL DEFAULT 'living', keeper text NOT NULL, family text, audited boolean
);
CREATE FUNCTION note_birth() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.birth_registry (entity_code, collection_name, keeper, family, audited)
    VALUES (coalesce(to_jsonb(NEW) ->> TG_ARGV[0], TG_TABLE_NAME || '#' || NEW.id), TG_TABLE_NAME, 'library', TG_TABLE_NAME, true);
    RETURN NULL;
END $$;

CREATE TABLE books (id serial PRIMARY KEY, isbn text UNIQUE, shelf text);
CREATE TABLE authors (id serial PRIMARY KEY, code text UNIQUE);
CREATE TABLE loans (id serial PRIMARY KEY, due date);
CREATE TRIGGER birth AFTER INSERT ON books FOR EACH ROW EXECUTE FUNCTION note_birth('isbn');
CREATE TRIGGER birth AFTER INSERT ON authors FOR EACH ROW EXECUTE FUNCTION note_birth('code');
CREATE TRIGGER birth AFTER INSERT ON loans FOR EACH ROW EXECUTE FUNCTION note_birth('code');
INSERT INTO books (isbn, shelf) VALUES ('978-1', 'A'), ('978-2', NULL), ('978-3', NULL);
INSERT INTO authors (code) VALUES ('AU-1'), ('AU-2');
INSERT INTO loans (due) VALUES ('2030-01-01');

CREATE TYPE identity_class AS ENUM ('managed', 'virtual');
CREATE TABLE meta_catalog (
    code text PRIMARY KEY, name text NOT NULL, entity_type text NOT NULL, registry_collection text, parent_code text,
    identity_class identity_class NOT NULL, code_column text DEFAULT 'code', record_count int, orphan_count int DEFAULT 0
);
INSERT INTO meta_catalog VALUES
    ('CAT-01', 'Books', 'book', 'books', 'CAT-SUM', 'managed', 'isbn', 2, 0),
    ('CAT-02', 'Authors', 'author', 'authors', 'CAT-SUM', 'managed', 'code', 2, 0),
    ('CAT-03', 'Loans', 'loan', 'loans', NULL, 'managed', NULL, 1, 0),
    ('CAT-SUM', 'Holdings', 'total', NULL, NULL, 'virtual', NULL, NULL, 2);

CREATE FUNCTION keep_counts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(current_setting('site.counts_open', true), '') <> 'yes' THEN
        RAISE EXCEPTION 'counts are kept by the refresh functions';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_counts BEFORE UPDATE OF record_count, orphan_count ON meta_catalog FOR EACH ROW EXECUTE FUNCTION keep_counts();

-- This one has never heard of books, so a plan must set their count itself.
CREATE PROCEDURE refresh_catalog() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('site.counts_open', 'yes', true);
    UPDATE meta_catalog SET record_count = (SELECT count(*) FROM authors) WHERE code = 'CAT-02';
    PERFORM set_config('site.counts_open', 'no', true);
END $$;
CREATE FUNCTION refresh_catalog_orphans() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('site.counts_open', 'yes', true);
    UPDATE meta_catalog SET orphan_count = (SELECT count(*) FROM books WHERE shelf IS NULL) WHERE code = 'CAT-SUM';
    PERFORM set_config('site.counts_open', 'no', true);
END $$;

CREATE TABLE event_type_registry (event_type text PRIMARY KEY, channel text NOT NULL, description text NOT NULL);
INSERT INTO event_type_registry VALUES ('issue_opened', 'desk', 'Opened'), ('issue_resolved', 'log', 'Resolved');
CREATE TABLE event_outbox (
    id bigserial PRIMARY KEY, event_type text NOT NULL, channel text NOT NULL, subject_table text NOT NULL, subject_ref text,
    UNIQUE (event_type, subject_table, subject_ref)
);
CREATE FUNCTION require_channel() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (NEW.event_type, NEW.channel) NOT IN (SELECT event_type, channel FROM public.event_type_registry) THEN
        RAISE EXCEPTION 'not the channel of this type';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER require_channel BEFORE INSERT ON event_outbox FOR EACH ROW EXECUTE FUNCTION require_channel();

CREATE TYPE severity AS ENUM ('info', 'warning', 'critical');
CREATE TABLE system_issues (id serial PRIMARY KEY, title text NOT NULL, issue_type text, severity severity, status text, source text);
CREATE FUNCTION tell_the_desk() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.event_outbox (event_type, channel, subject_table, subject_ref) VALUES ('issue_opened', 'desk', TG_TABLE_NAME, NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER birth AFTER INSERT ON system_issues FOR EACH ROW EXECUTE FUNCTION note_birth('code');
CREATE TRIGGER tell AFTER INSERT ON system_issues FOR EACH ROW EXECUTE FUNCTION tell_the_desk();
INSERT INTO system_issues (title, issue_type, severity, status, source) VALUES ('A torn page', 'damage', 'info', 'open', 'desk');
