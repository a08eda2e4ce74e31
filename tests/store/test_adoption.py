import subprocess

import psycopg
import pytest

from tests.support.site import DOCS_CONFIG, found

TABLES = """
CREATE SEQUENCE codes;
CREATE TABLE tickets ({key}, code text NOT NULL, title varchar(30) NOT NULL, issue_type varchar(50), status varchar(10),
    source varchar(40), entity_code varchar(8), coalesce_key varchar(32), violation_hash varchar(32),
    evidence_snapshot json, first_seen_at timestamp);
INSERT INTO tickets (id, code, title, issue_type, status, source, coalesce_key)
    SELECT {ids}, 'OLD', 'Old', 'old', 'open', 'other', 'stray_file:docs' FROM generate_series(1, 2) n;
CREATE TABLE kinds (id serial PRIMARY KEY, event_type text UNIQUE, description text NOT NULL);
INSERT INTO kinds (event_type, description) VALUES ('issue_opened', 'theirs'), ('pin.created', 'theirs');
CREATE TABLE outbox (id bigserial PRIMARY KEY, event_type varchar(40), payload json, lane text NOT NULL);
"""
CONFIG = """
[store]
issues = "tickets"
outbox = "public.outbox"
event_types = "kinds"
issue_values = { code = "'100%-' || nextval('codes')" }
outbox_values = { lane = "'normal'" }
"""
INTEGER_IDS = {"key": "id serial PRIMARY KEY", "ids": "-n"}
UUID_IDS = {"key": "id uuid PRIMARY KEY", "ids": "gen_random_uuid()"}
SHAPE = "SELECT (SELECT count(*) FROM pg_attribute), (SELECT count(*) FROM pg_constraint), (SELECT count(*) FROM kinds)"
OURS = "source = 'registries-pivot-count-integrity'"


def legacy(site, ids=INTEGER_IDS, config=CONFIG):
    site.docs(["a"], ["a", "x"], f"{DOCS_CONFIG}\n{config}")
    site.sql(TABLES.format(**ids))


@pytest.mark.parametrize("ids", [INTEGER_IDS, UUID_IDS])
def test_an_adopted_store_works_and_other_rows_are_untouched(site, ids):
    legacy(site, ids)
    theirs = "SELECT xmin::text, title, status FROM tickets WHERE source = 'other'"
    before = site.sql(theirs)
    assert "stocktake migrate" in site.run("scan", 2).stderr
    site.run("migrate")
    site.scan()
    site.scan()
    [(issue_id, code, times)] = site.sql(f"SELECT id::text, code, occurrence_count FROM tickets WHERE {OURS}")
    assert (code[:5], times) == ("100%-", 2)
    assert site.sql("SELECT payload::jsonb, lane FROM outbox") == [
        ({"ref_table": "tickets", "ref_id": issue_id}, "normal")
    ]
    assert site.json(f"issues show {issue_id}")["units"] == ["x"]
    (site.folder / "up/x").unlink()
    site.scan()
    assert site.value(f"SELECT status FROM tickets WHERE {OURS}") == "resolved"
    assert site.sql(theirs) == before
    assert site.value("SELECT to_regclass('stocktake.system_issues')") is None


def test_long_keys_stay_distinct_in_a_short_column(site):
    legacy(site, config=f"{CONFIG}\n[coverage]\nignore = ['docs']")
    site.sql(f"CREATE TABLE {'long' * 10}_1 (); CREATE TABLE {'long' * 10}_2 ()")
    site.run("migrate")
    site.scan()
    site.scan()
    assert site.column(f"SELECT occurrence_count FROM tickets WHERE {OURS}") == [2, 2, 2]
    assert site.json(f"issues show unregistered:public.{'long' * 10}_2")["entity_code"].endswith("_2")


def test_the_constraints_bind_stocktakes_rows_alone(site):
    legacy(site)
    site.run("migrate")
    insert = "INSERT INTO outbox (event_type, payload, stocktake_type, lane) VALUES (%s, %s, %s, '')"
    for event_type in ("issue_opened", "pin.created", "never_registered"):
        site.sql(insert, [event_type, '{"rows": [1]}', None])
    for refused in (
        ["issue_opened", '{"rows": [1]}', "issue_opened"],
        ["count_integrity.changed", '{"rows": [1]}', None],
        ["never_registered", '{"ref_table": "t", "ref_id": "1"}', "never_registered"],
    ):
        with pytest.raises(psycopg.IntegrityError):
            site.sql(insert, refused)


def test_a_dry_run_changes_nothing_and_prints_all_that_is_needed(site):
    legacy(site)
    before = site.sql(SHAPE)
    script = site.run("migrate --dry-run").stdout
    assert site.sql(SHAPE) == before
    assert ("CONCURRENTLY" in script, "NOT VALID" in script) == (True, True)
    psql = [site.cluster.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", site.url]
    subprocess.run(psql, input=script.encode(), check=True)
    assert site.json("migrate") == {"done": []}


@pytest.mark.parametrize(
    ("old", "new", "sql", "message"),
    [
        ("outbox_values", "# ", "", "'lane'. Give it as SQL in store.outbox_values"),
        ("nextval('codes')", "nextval('nothing')", "", "refuses the trial issue"),
        ("lane =", "line =", "", "no column 'line'"),
        ('"tickets"', '"ticket"', "", "Did you mean 'tickets'"),
        ("", "", "ALTER TABLE tickets ALTER source TYPE varchar(20)", "needs 32"),
        ("", "", "ALTER TABLE outbox ADD CHECK (lane = 'fast')", "refuses the events issue_opened, issue_resolved,"),
        ("", "", "ALTER TABLE tickets ADD CHECK (status = 'open')", "refuses the statuses 'resolved' and 'archived'"),
        ("", "", f"UPDATE tickets SET {OURS}", "several rows"),
    ],
)
def test_tables_that_cannot_take_our_rows_are_left_as_they_are(site, old, new, sql, message):
    legacy(site, config=CONFIG.replace(old, new))
    site.sql(sql or "SELECT")
    before = site.sql(SHAPE)
    assert message in site.run("migrate", 2).stderr
    assert site.sql(SHAPE) == before


def test_migrate_gives_way_to_a_long_transaction_and_takes_no_lock_once_done(site):
    legacy(site, config=f"scan.lock_timeout = '50ms'\n{CONFIG}")
    before = site.sql(SHAPE)
    with site.connect() as writer:
        writer.execute("LOCK outbox IN ROW EXCLUSIVE MODE")
        assert "nothing was changed" in site.run("migrate", 3).stderr
        assert site.sql(SHAPE) == before
        writer.rollback()
        site.run("migrate")
        writer.execute("LOCK outbox, tickets, kinds IN ROW EXCLUSIVE MODE")
        site.run("migrate")


def test_an_interrupted_index_is_rebuilt(site):
    legacy(site)
    site.run("migrate")
    ours = "indexrelid::regclass::text LIKE 'stocktake\\_one%'"
    site.sql(f"UPDATE pg_index SET indisvalid = false WHERE {ours}")
    site.run("scan", 2)
    site.run("migrate")
    assert site.column(f"SELECT indisvalid FROM pg_index WHERE {ours}") == [True]


def test_untyped_rows_are_found_and_our_own_rows_are_never_units(site):
    births = "[births]\ntable = 'births'\ncode = 'code'\n[registry.tickets]\n[registry.outbox]"
    legacy(site)
    site.configure(f"{CONFIG}\n{births}")
    site.sql("CREATE TABLE births AS SELECT '-1' code; UPDATE tickets SET issue_type = NULL WHERE id = -1")
    site.run("migrate")
    expected = {"untyped_issues:public.tickets": ["-1"], "missing_birth:tickets": ["-2"]}
    assert [found(site.scan()), found(site.scan())] == [expected, expected]


def test_a_store_can_move_to_adopted_tables_later(site):
    legacy(site, config="")
    site.scan()
    site.configure(f"{DOCS_CONFIG}\n{CONFIG}")
    site.run("migrate")
    site.scan()
    assert site.column(f"SELECT status FROM tickets WHERE {OURS}") == ["open"]


def test_a_store_that_is_newer_than_the_program_is_refused(site):
    site.docs(["a"], ["a"])
    site.scan()
    site.sql("INSERT INTO stocktake.migrations VALUES ('9999_future')")
    for command in ("scan", "check", "status", "migrate"):
        assert "newer than this program" in site.run(command, 2).stderr


def test_a_role_that_owns_only_the_schema_can_scan(site):
    site.docs(["a"], ["a", "x"])
    site.read_as("GRANT SELECT ON docs TO {role}; CREATE SCHEMA stocktake AUTHORIZATION {role}")
    del site.env["STOCKTAKE_STORE_URL"]
    assert found(site.scan()) == {"stray_file:docs": ["x"]}


def test_an_open_issue_from_before_the_schema_was_made_is_resolved_too(site):
    legacy(site)
    site.sql(f"UPDATE tickets SET {OURS}, coalesce_key = 'phantom:docs' WHERE id = -1")
    site.run("migrate")
    site.scan()
    assert site.value("SELECT status FROM tickets WHERE id = -1") == "resolved"
