"""`cleanup.call` and `cleanup.settings`, on a catalog whose counts a trigger guards."""

import pytest

from stocktake.cleanup import plans

SITE = """
CREATE TABLE docs AS SELECT generate_series(1, 3) id;
CREATE TABLE catalog (code text PRIMARY KEY, source_location text, record_count int, actual_count int);
INSERT INTO catalog VALUES ('D', 'docs', 2, 2);
CREATE TABLE calls (id serial, name text, guard text);
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF current_setting('app.open', true) IS DISTINCT FROM 'true' THEN RAISE 'The counts are locked'; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard BEFORE UPDATE ON catalog FOR EACH ROW EXECUTE FUNCTION guard();
CREATE FUNCTION refresh() RETURNS void LANGUAGE sql AS $$
    INSERT INTO calls (name, guard) VALUES ('refresh', current_setting('app.open', true));
    SELECT set_config('app.open', 'true', true);
    UPDATE catalog SET record_count = (SELECT count(*) FROM docs);
    SELECT set_config('app.open', 'false', true) $$;
CREATE PROCEDURE tidy() LANGUAGE sql AS $$ INSERT INTO calls (name) VALUES ('tidy') $$"""


def recount(site, cleanup, options):
    site.sql(SITE)
    site.configure(f"catalog.table = 'catalog'\n[cleanup]\n{options}")
    cleanup.scan()
    return cleanup.do(plans.find_plan, cleanup.apply())


def counts(site):
    return site.sql("SELECT record_count, actual_count FROM catalog")[0]


@pytest.mark.parametrize("settings", ["{ 'app.open' = 'true' }", "{ app.open = true }"])
def test_settings_open_the_guard_after_the_functions_and_for_an_undo(site, cleanup, settings):
    plan = recount(site, cleanup, f"call.recount = ['refresh', 'tidy']\nsettings = {settings}")
    assert (plan.status, counts(site)) == ("applied", (3, 3))
    assert site.sql("SELECT name, guard = 'true' IS TRUE FROM calls ORDER BY id") == [
        ("refresh", False),
        ("tidy", False),
    ]
    cleanup.undo(plan.id)
    assert counts(site) == (2, 2)


@pytest.mark.parametrize(("options", "after"), [("call.recount = 'refresh'", (3, 2)), ("", (2, 2))])
def test_a_refused_write_names_the_option_and_leaves_the_functions_work(site, cleanup, options, after):
    plan = recount(site, cleanup, options)
    assert (plan.status, "`cleanup.settings`" in plan.outcome, counts(site)) == ("failed", True, after)


@pytest.mark.parametrize("setting", ["nonsense = 'on'", "work_mem = 'lots'", "port = 1"])
def test_a_setting_that_postgresql_rejects_changes_nothing(site, cleanup, setting):
    plan = recount(site, cleanup, f"call.recount = 'refresh'\nsettings = {{ {setting} }}")
    assert plan.outcome.startswith(f"cleanup.settings: PostgreSQL rejects '{setting.split()[0]}'")
    assert (plan.status, counts(site), site.sql("SELECT * FROM calls")) == ("failed", (2, 2), [])


def test_a_function_that_fails_is_named_and_takes_the_others_work_with_it(site, cleanup):
    plan = recount(site, cleanup, "call.recount = ['refresh', 'absent']")
    assert (plan.outcome.startswith("cleanup.call: absent() failed"), counts(site)) == (True, (2, 2))
