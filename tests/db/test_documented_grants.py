"""The statements in the docs that make roles and grants are run as they stand, by an administrator."""

import psycopg
import pytest

from stocktake.store.issues.lookup import list_issues
from stocktake.store.migrate import migrate
from tests.support.docs import blocks

ROLES = {"DATABASE": "stocktake_reader", "STORE": "stocktake_store", "CLEANUP": "stocktake_cleanup"}
TABLES = """
CREATE TABLE posts (id int PRIMARY KEY, path text, comment_count int); INSERT INTO posts VALUES (1, 'a.pdf', 0);
CREATE TABLE comments AS SELECT 1 AS post;
CREATE TABLE meta_catalog AS SELECT 'posts' AS code, 'posts' AS source_location, 0 AS record_count;
ALTER TABLE meta_catalog ADD id serial;
CREATE TABLE birth_registry (id serial, code text);
"""
ADOPTED_TABLES = """
CREATE SEQUENCE issue_numbers;
CREATE TABLE system_issues (id serial PRIMARY KEY, code text DEFAULT nextval('issue_numbers'), issue_type text);
CREATE TABLE event_type_registry (event_type text PRIMARY KEY, lane text DEFAULT 'main');
CREATE TABLE event_outbox (id serial PRIMARY KEY, event_type text, lane text NOT NULL);
CREATE FUNCTION give_birth() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO birth_registry (code) VALUES (NEW.code); RETURN NULL; END';
CREATE TRIGGER birth AFTER INSERT ON system_issues FOR EACH ROW EXECUTE FUNCTION give_birth();
"""
ADOPTION = "store = { issues = 'system_issues', outbox = 'event_outbox', event_types = 'event_type_registry' }"
CONFIG = """
catalog.table = 'meta_catalog'
births = { table = 'birth_registry', code = 'code' }
cleanup.auto = ['recount', 'register']
[registry.posts]
counters = [{ column = 'comment_count', of = 'comments.post' }]
files = { root = 'up', column = 'path', grace = '0s' }
"""


@pytest.fixture
def administrator(site):
    site.sql(f"CREATE ROLE administrator LOGIN CREATEROLE; ALTER DATABASE {site.database} OWNER TO administrator")
    with psycopg.connect(site.cluster.url(site.database, "administrator"), autocommit=True) as connection:
        yield connection
    site.sql(f"ALTER DATABASE {site.database} OWNER TO postgres")
    for role in ("administrator", *ROLES.values()):
        site.sql(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def as_role(site, role):
    return site.cluster.url(site.database, role)


@pytest.mark.parametrize(
    ("way", "adopts"), [(0, False), (1, False), (1, True)], ids=["pg_read_all_data", "by schema", "adopted tables"]
)
def test_they_are_enough_to_scan_search_and_repair(site, cleanup, administrator, way, adopts):
    roles, read_all, read_schema, recounting = blocks("docs/production.md", "sql")
    catalog, adoption = blocks("docs/catalog.md", "sql")
    for statements in (TABLES, roles, (read_all, read_schema)[way], recounting, catalog):
        administrator.execute(statements)
    administrator.execute("CREATE TABLE made_later AS SELECT 'see draft.pdf' AS body")
    site.files("up/a.pdf", "up/draft.pdf", "up/leftover.pdf")
    site.configure(ADOPTION + CONFIG if adopts else CONFIG)
    if adopts:
        for statements in (ADOPTED_TABLES, adoption):
            administrator.execute(statements)
        site.env["STOCKTAKE_STORE_URL"] = as_role(site, "administrator")
        migrate(site.config())
        assert migrate(site.config()) == []
    site.env = {f"STOCKTAKE_{use}_URL": as_role(site, role) for use, role in ROLES.items()}
    cleanup.scan()
    plan = cleanup.apply(cleanup.propose("stray_file:posts", "quarantine", "leftover.pdf"))
    assert cleanup.states(plan) == {"leftover.pdf": "done"}
    conditions = ("drift", "missing_birth", "counter_drift", "stray_file")
    statuses = {issue.coalesce_key: issue.status for issue in cleanup.do(list_issues, None)}
    assert statuses == {f"{condition}:posts": "resolved" for condition in conditions}
    assert site.value(blocks("docs/api.md", "sql")[0]) is True


def test_migrate_hands_over_a_store_that_it_once_left_with_the_wrong_owner(site, administrator):
    administrator.execute(blocks("docs/production.md", "sql")[0])
    site.configure("check.nothing.sql = 'SELECT WHERE false'")
    site.env["STOCKTAKE_STORE_URL"] = as_role(site, "administrator")
    migrate(site.config())
    site.sql("REASSIGN OWNED BY stocktake_store TO administrator; ALTER SCHEMA stocktake OWNER TO stocktake_store")
    migrate(site.config())
    owned = "SELECT count(*) FROM pg_shdepend WHERE refobjid = 'administrator'::regrole AND deptype = 'o' AND dbid <> 0"
    assert site.value(owned) == 0
