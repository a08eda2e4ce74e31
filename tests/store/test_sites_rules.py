"""Adoption on sites whose tables have rules of their own: vocabularies, reference columns, triggers and unique keys."""

import psycopg
import pytest
import tomlkit

from stocktake.catalog.discovery.adoption import site_severities, values_listed_by
from stocktake.core.errors import ConfigError, StoreError
from stocktake.store.issues.decisions import archive, pin, unarchive
from stocktake.store.migrate import migrate
from tests.support.site import DOCS_CONFIG, found

OPENED, RESOLVED, ARCHIVED, CHANGED = "issue_opened", "issue_resolved", "issue_archived", "count_integrity.changed"
# Each type has a channel, which its events must carry. A second area has a type of the same name.
STRICT = """
CREATE TABLE system_issues (id serial PRIMARY KEY, label text GENERATED ALWAYS AS ('N' || id) STORED, issue_type text,
    severity varchar(12) CHECK (severity IN ('info', 'warning', 'critical')), status text);
CREATE TABLE event_type_registry (id serial UNIQUE, area text, event_type text, channel text NOT NULL,
    enabled bool NOT NULL DEFAULT true, PRIMARY KEY (area, event_type));
INSERT INTO event_type_registry (area, event_type, channel, enabled) VALUES
    ('archive', 'issue_opened', 'none', false), ('archive', 'issue_resolved', 'none', false),
    ('ops', 'issue_opened', 'pager', true), ('ops', 'issue_resolved', 'mail', true);
CREATE TABLE event_outbox (id bigserial PRIMARY KEY, area text NOT NULL, event_type text NOT NULL,
    channel text NOT NULL, actor_type text, actor_id text, about_table text NOT NULL, about_ref text);
CREATE FUNCTION demand_a_type() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (NEW.area, NEW.event_type, NEW.channel, true)
        NOT IN (SELECT area, event_type, channel, enabled FROM event_type_registry)
    THEN RAISE 'unknown type'; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER typed BEFORE INSERT ON event_outbox FOR EACH ROW EXECUTE FUNCTION demand_a_type();
"""
STRICT_STORE = """
[store]
issues = "public.system_issues"
outbox = "public.event_outbox"
event_types = "public.event_type_registry"
severities = { high = "critical" }
outbox_columns = { ref_table = "about_table", ref_id = "about_ref" }
event_type_values = { area = "'ops'", channel = "'pager'" }
"""
ONE_EVENT_EACH = "CREATE UNIQUE INDEX ON event_outbox (area, event_type, about_table, about_ref)"
EMITS = """
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO event_outbox (area, event_type, channel, about_table, about_ref)
    SELECT area, event_type, channel, 'system_issues', NEW.{ref} FROM event_type_registry
    WHERE enabled AND NEW.status IS DISTINCT FROM OLD.status AND {when}
      AND event_type = 'issue_' || CASE NEW.status WHEN 'open' THEN 'opened' ELSE NEW.status END;
    RETURN NULL;
EXCEPTION WHEN unique_violation THEN RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER tell AFTER INSERT OR UPDATE ON system_issues INITIALLY {timing}
    FOR EACH ROW EXECUTE FUNCTION tell();
"""
DEMANDS_AN_EVENT = """
CREATE FUNCTION demand_an_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.id::text NOT IN (SELECT about_ref FROM event_outbox) THEN RAISE 'nobody was told'; END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER told AFTER INSERT ON system_issues INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION demand_an_event();
"""
DEBEZIUM = """
CREATE TYPE urgency AS ENUM ('LOW', 'MEDIUM', 'HIGH');
CREATE TYPE stage AS ENUM ('open', 'resolved', 'archived');
CREATE TABLE system_issues (id uuid PRIMARY KEY, issue_type text, severity urgency NOT NULL, status stage NOT NULL);
CREATE TABLE outboxevent (id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL, aggregateid varchar(255) NOT NULL,
    type varchar(255) NOT NULL, payload jsonb);
"""


def emits(ref="id", when="true", timing="IMMEDIATE"):
    return EMITS.format(ref=ref, when=when, timing=timing)


def strict(site, *more, store=STRICT_STORE):
    site.docs(["a"], ["a", "x"], f"{DOCS_CONFIG}\n{store}")
    site.sql(";".join([STRICT, *more]))


def live_through_everything(site, cleanup):
    """One issue opens, changes twice, is archived and unarchived, resolves and reopens."""
    site.scan()
    for name in ("up/y", "up/z"):
        site.files(name)
        site.scan()
    cleanup.do(archive, "stray_file:docs", reason="known", by="ops")
    cleanup.do(unarchive, "stray_file:docs", by="ops")
    for name in "xyz":
        (site.folder / "up" / name).unlink()
    site.scan()
    site.files("up/x")
    site.scan()
    timeline = [OPENED, CHANGED, CHANGED, ARCHIVED, OPENED, RESOLVED, OPENED]
    assert site.column("SELECT event_type FROM stocktake.events ORDER BY id") == timeline
    return timeline


def written_by_init(site):
    return tomlkit.parse(site.run("init --print").stdout)["store"]


def test_init_writes_what_a_strict_site_needs(site):
    site.sql(STRICT)
    assert written_by_init(site) == tomlkit.parse(STRICT_STORE)["store"]


def test_new_event_types_get_what_issue_opened_has_where_a_default_would_differ(site):
    site.sql(f"""{STRICT};
        ALTER TABLE event_type_registry ALTER enabled SET DEFAULT false, ADD team text, ADD note text;
        UPDATE event_type_registry SET team = 'sre', note = 'An issue was opened'""")
    expected = {"area": "'ops'", "channel": "'pager'", "enabled": "'true'", "team": "'sre'"}
    assert written_by_init(site)["event_type_values"] == expected


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (
            "CHECK (((severity)::text = ANY ((ARRAY['low'::character varying, 'it''s'::character varying])::text[])))",
            "low it's",
        ),
        ("CHECK (((VALUE = 'low'::text) OR (VALUE = 'high'::text)))", "low high"),
        ("CHECK ((severity = ANY ('{low,high}'::text[])))", "low high"),
        ("CHECK (((severity <> ''::text) AND (severity >= 'a'::text)))", ""),
    ],
)
def test_a_check_lists_its_values_in_any_spelling(check, expected):
    assert values_listed_by(check) == expected.split()


@pytest.mark.parametrize(
    "trigger",
    ["", emits(), emits(ref="label"), emits(when="TG_OP = 'INSERT'"), emits(timing="DEFERRED"), DEMANDS_AN_EVENT],
    ids=["no trigger", "by id", "by another name", "only on insert", "at the commit", "one that demands the event"],
)
def test_each_event_is_in_the_outbox_once_whoever_wrote_it(site, cleanup, trigger):
    strict(site, trigger)
    migrate(site.config())
    timeline = live_through_everything(site, cleanup)
    assert site.column("SELECT event_type FROM event_outbox ORDER BY id") == timeline
    assert site.column("SELECT outbox_id FROM stocktake.events ORDER BY id") == site.column(
        "SELECT id::text FROM event_outbox ORDER BY event_outbox.id"
    )
    assert site.column(f"SELECT channel FROM event_outbox WHERE event_type = '{RESOLVED}'") == ["mail"]


@pytest.mark.parametrize("timing", ["IMMEDIATE", "DEFERRED"])
@pytest.mark.parametrize("key", ["", ONE_EVENT_EACH], ids=["without a key", "with a key"])
def test_a_trigger_that_wrote_for_one_issue_does_not_stand_for_the_next(site, key, timing):
    strict(site, key, emits(when="NEW.severity = 'critical'", timing=timing))
    site.sql("INSERT INTO docs (path) VALUES ('lost')")
    migrate(site.config())
    site.scan()
    site.files("up/lost")
    (site.folder / "up/x").unlink()
    site.scan()
    events = site.sql("SELECT event_type, stocktake_type IS NULL AS by_the_site FROM event_outbox ORDER BY id")
    assert events == [(OPENED, True), (OPENED, False), (RESOLVED, True), (RESOLVED, False)]


@pytest.mark.parametrize(
    "key",
    [ONE_EVENT_EACH, "ALTER TABLE event_outbox ADD UNIQUE (event_type, about_table, about_ref) INITIALLY DEFERRED"],
    ids=["index", "deferred constraint"],
)
def test_a_repeat_is_left_out_of_the_outbox_and_still_reaches_subscribers(site, cleanup, key):
    strict(site, key, emits(), store=f"webhook.app = {{ url = 'http://127.0.0.1', secret_env = 'KEY' }}{STRICT_STORE}")
    migrate(site.config())
    timeline = live_through_everything(site, cleanup)
    assert site.column("SELECT event_type FROM event_outbox ORDER BY id") == [OPENED, CHANGED, ARCHIVED, RESOLVED]
    assert site.value("SELECT count(*) FROM stocktake.job_details WHERE subscriber = 'webhook.app'") == len(timeline)


def test_a_clash_of_ids_is_no_repeat(site):
    strict(site, ONE_EVENT_EACH)
    migrate(site.config())
    site.scan()
    site.sql("SELECT setval('event_outbox_id_seq', max(id), false) FROM event_outbox")
    site.files("up/y")
    with pytest.raises(StoreError, match="event_outbox_pkey"):
        site.scan()


def test_the_reference_goes_into_the_sites_columns_which_take_nothing_more(site, cleanup):
    strict(site)
    migrate(site.config())
    cleanup.do(pin, "docs")
    assert site.sql("SELECT about_table, about_ref FROM event_outbox") == [("pins", "1")]
    assert not site.sql("SELECT FROM pg_attribute WHERE attrelid = 'event_outbox'::regclass AND attname = 'payload'")
    with pytest.raises(psycopg.errors.CheckViolation):
        site.sql("UPDATE event_outbox SET about_ref = repeat('data ', 20)")


def test_wrong_reference_columns_can_be_corrected(site, cleanup):
    strict(site, store=STRICT_STORE.replace("about_ref", "actor_id"))
    migrate(site.config())
    site.configure(f"{DOCS_CONFIG}\n{STRICT_STORE}")
    migrate(site.config())
    cleanup.do(pin, "docs")
    assert site.sql("SELECT actor_id, about_ref FROM event_outbox") == [(None, "1")]


def test_debeziums_outbox_and_enums_need_no_editing(site, cleanup):
    site.docs(["a"], ["a", "x"])
    site.sql(DEBEZIUM)
    site.configure(f"{DOCS_CONFIG}\n{tomlkit.dumps({'store': written_by_init(site)})}")
    migrate(site.config())
    timeline = live_through_everything(site, cleanup)
    [(issue_id, *state)] = site.sql("SELECT id::text, severity::text, status::text FROM system_issues")
    assert state == ["MEDIUM", "open"]
    assert sorted(site.column("SELECT type FROM outboxevent")) == sorted(timeline)
    assert site.sql("SELECT DISTINCT aggregatetype, aggregateid, payload FROM outboxevent") == [
        ("system_issues", issue_id, {"ref_table": "system_issues", "ref_id": issue_id})
    ]
    site.sql("UPDATE stocktake.findings SET opened_at = now() - interval '25h'")
    assert [finding.severity for finding in site.scan().findings] == ["high"]
    assert site.value("SELECT severity::text FROM system_issues") == "HIGH"


def test_an_applications_outbox_is_not_adopted_without_an_issue_table(site):
    site.sql(f"{DEBEZIUM}; DROP TABLE system_issues")
    assert "store" not in tomlkit.parse(site.run("init --print").stdout)


@pytest.mark.parametrize(
    ("allowed", "expected"),
    [
        ("info warning critical", "info warning critical critical"),
        ("critical info warning", "info warning critical critical"),
        ("low medium high critical", "low medium high critical"),
        ("urgent high normal low", "low normal high urgent"),
        ("DEBUG INFO WARN ERROR FATAL", "INFO WARN ERROR FATAL"),
        ("minor major", "minor major major major"),
    ],
)
def test_the_sites_words_for_severities_are_read_from_its_list(allowed, expected):
    assert list(site_severities(allowed.split()).values()) == expected.split()


@pytest.mark.parametrize(
    ("old", "new", "sql", "message"),
    [
        ("severities", "# ", "", "refuses the severity 'high': .*store.severities"),
        ('"critical"', '"grave"', "", "refuses the severity 'grave': .*store.severities"),
        ('"about_ref"', '"about_rev"', "", "store.outbox_columns.ref_id: .* Did you mean 'about_ref'"),
        (
            "event_type_values",
            "outbox_values = { channel = \"'pager'\" }\nevent_type_values",
            "",
            "event issue_resolved:",
        ),
        ("event_type_values", 'outbox_values = { actor_id = "no such" }\nevent_type_values', "", "store.outbox_values"),
        ("event_type_values", 'issue_values = { label = "1 +" }\nevent_type_values', "", "store.issue_values"),
        (
            "",
            "",
            "UPDATE event_type_registry SET enabled = event_type !~ 'pin' AND enabled",
            "events pin.created and pin",
        ),
        ("", "", "ALTER TABLE system_issues ADD CHECK (status <> 'archived')", "refuses the status 'archived'"),
        ("", "", "CREATE UNIQUE INDEX ON event_outbox (channel)", "although it is no repeat"),
        (
            "",
            "",
            """CREATE TABLE levels (name text PRIMARY KEY); INSERT INTO levels VALUES ('info'), ('warning');
            ALTER TABLE system_issues ADD FOREIGN KEY (severity) REFERENCES levels INITIALLY DEFERRED""",
            "system_issues_severity_fkey.* deferred to the commit",
        ),
    ],
)
def test_a_later_migrate_names_what_is_refused(site, old, new, sql, message):
    strict(site)
    migrate(site.config())
    site.configure(f"{DOCS_CONFIG}\n{STRICT_STORE.replace(old, new)}")
    site.sql(sql or "SELECT")
    with pytest.raises(ConfigError, match=message):
        migrate(site.config())
    assert site.sql("SELECT FROM system_issues UNION ALL SELECT FROM event_outbox") == []


def test_the_watchdog_fails_until_what_was_refused_has_been_recorded(site):
    def refusals():
        return site.column("SELECT reason FROM stocktake.fn_count_integrity_check() WHERE code = '(scans)' AND NOT ok")

    strict(site, store=f"registry.other.table = 'docs'{STRICT_STORE}")
    migrate(site.config())
    (site.folder / "up/x").unlink()
    site.scan()
    site.sql("UPDATE event_type_registry SET enabled = false; INSERT INTO docs (path) VALUES ('lost')")
    with pytest.raises(StoreError):
        site.scan()
    site.scan("other")
    [reason] = refusals()
    assert "could not be recorded" in reason
    assert "demand_a_type" in reason
    site.sql("UPDATE event_type_registry SET enabled = area = 'ops'")
    site.scan()
    assert refusals() == []


def test_issues_with_the_same_units_differ_in_their_hash_and_all_have_the_figures(site):
    site.configure("check.one.sql = 'SELECT 1'\ncheck.two.sql = 'SELECT 1'")
    site.scan()
    figures = "evidence_snapshot ?& '{counted, actual, orphan, phantom, gap, last_scan_date}'"
    assert site.sql(f"SELECT count(DISTINCT violation_hash), bool_and({figures}) FROM stocktake.system_issues") == [
        (2, True)
    ]


def test_init_gives_a_second_database_a_store_of_its_own(site, new_site):
    strict(site)
    migrate(site.config())
    site.scan()
    second = new_site()
    second.docs(["a"], ["a"])
    second.env["STOCKTAKE_STORE_URL"] = site.url
    assert written_by_init(second)["schema"] == f"stocktake_{second.value('SELECT current_database()')}"
    assert "schema" not in written_by_init(site)


def test_two_databases_file_into_one_table_and_leave_each_others_issues_alone(site, new_site):
    def issues():
        return dict(site.sql("SELECT coalesce_key, status FROM system_issues"))

    strict(site, store=f"coverage.ignore = ['docs', 'event_*', 'system_*']{STRICT_STORE}")
    second = new_site()
    second.docs(["a"], ["a", "y"], f"{DOCS_CONFIG}\n[coverage]{STRICT_STORE}schema = 'second'")
    second.sql("CREATE TABLE notes ()")
    second.env["STOCKTAKE_STORE_URL"] = site.url
    for each in (site, second):
        migrate(each.config())
    for each in (site, second, site, second):
        each.scan()
    assert issues() == dict.fromkeys(("stray_file:docs", "stray_file:docs@second", "unregistered:public.notes"), "open")
    (site.folder / "up/x").unlink()
    site.scan()
    assert found(second.scan())["stray_file:docs"] == ["y"]
    assert (issues()["stray_file:docs"], issues()["stray_file:docs@second"]) == ("resolved", "open")
    assert site.value("SELECT sum(reopen_count) FROM system_issues") == 0

    site.sql("INSERT INTO system_issues (status) VALUES ('open')")
    for each in (second, site, second, site):
        assert "untyped_issues:public.system_issues" in found(each.scan())
    assert site.column("SELECT status FROM system_issues WHERE sub_class = 'untyped_issues'") == ["open"]
