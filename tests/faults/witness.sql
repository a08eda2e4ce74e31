-- Each issue as every transaction left it, so that a wrong state is seen even if a later scan corrects it.
CREATE TABLE public.witness (
    id serial PRIMARY KEY,
    transaction xid8 DEFAULT pg_current_xact_id(),
    issue text,
    key text,
    status text,
    occurrences int,
    reopenings int,
    units text[],
    UNIQUE (transaction, issue)
);
CREATE FUNCTION public.witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.witness (issue, key, status, occurrences, reopenings, units)
    SELECT id, coalesce_key, status, occurrence_count, reopen_count,
           ARRAY(SELECT unit FROM stocktake.issue_units JOIN stocktake.findings f ON f.id = finding_id
                 WHERE f.coalesce_key = issue.coalesce_key)
    FROM {schema}.system_issues issue WHERE id = NEW.id
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE ON {schema}.system_issues
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.witness();
