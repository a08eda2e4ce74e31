-- No constraint stands in the way of a wrong or repeated repair. `filler` is there to be rewritten.
CREATE TABLE docs (id serial PRIMARY KEY, path text, filler int);
CREATE TABLE shelves (id int PRIMARY KEY, filler int);
CREATE TABLE owners (id int PRIMARY KEY, item_count int, filler int);
CREATE TABLE items (id int PRIMARY KEY, code text, owner_id int, shelf_id int, filler int);
CREATE TABLE births (id serial PRIMARY KEY, entity_code text, collection_name text, filler int);
CREATE TABLE tags (id serial PRIMARY KEY, filler int);
CREATE TABLE catalog (code text PRIMARY KEY, registry_collection text, record_count int, filler int);
CREATE TABLE calls (id serial PRIMARY KEY);
CREATE FUNCTION note_call() RETURNS void LANGUAGE sql AS 'INSERT INTO calls DEFAULT VALUES';

CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('site.may_count', true) IS DISTINCT FROM 'yes' THEN
        RAISE 'the catalog is guarded';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard BEFORE UPDATE ON catalog FOR EACH ROW EXECUTE FUNCTION guard();

INSERT INTO shelves VALUES (1);
INSERT INTO owners VALUES (0, 0);
INSERT INTO catalog VALUES ('tags', 'tags', 0);

-- The run's own sessions fire no triggers, so this holds exactly what Stocktake has done to the site.
CREATE TABLE effects (id serial PRIMARY KEY, act text, old jsonb, new jsonb);
CREATE FUNCTION note_effect() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO effects (act, old, new) VALUES (TG_OP || ' ' || TG_TABLE_NAME, to_jsonb(OLD), to_jsonb(NEW));
    RETURN NULL;
END $$;
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{docs,shelves,owners,items,births,tags,catalog,calls}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER effects AFTER INSERT OR UPDATE OR DELETE ON %I
                        FOR EACH ROW EXECUTE FUNCTION note_effect()', name);
    END LOOP;
END $$;

CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
