"""The statements in docs/production.md are run as they stand, by an administrator who is no superuser."""

import psycopg
import pytest

from tests.test_docs import blocks

ROLES = {"DATABASE": "stocktake_reader", "STORE": "stocktake_store", "CLEANUP": "stocktake_cleanup"}
TABLES = """
CREATE TABLE posts (id int PRIMARY KEY, path text, comment_count int); INSERT INTO posts VALUES (1, 'a.pdf', 0);
CREATE TABLE comments AS SELECT 1 AS post;
CREATE TABLE meta_catalog AS SELECT 'posts' AS code, 'posts' AS source_location, 0 AS record_count;
CREATE TABLE birth_registry (code text);
"""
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


@pytest.mark.parametrize("way", [0, 1], ids=["pg_read_all_data", "by schema"])
def test_they_are_enough_to_scan_search_and_repair(site, cleanup, administrator, way):
    roles, *reading, recounting, catalog = blocks("docs/production.md", "sql")
    for statements in (TABLES, roles, reading[way], recounting, catalog):
        administrator.execute(statements)
    administrator.execute("CREATE TABLE made_later AS SELECT 'see draft.pdf' AS body")
    site.files("up/a.pdf", "up/draft.pdf", "up/leftover.pdf")
    site.env = {f"STOCKTAKE_{use}_URL": site.cluster.url(site.database, role) for use, role in ROLES.items()}
    site.configure(CONFIG)
    cleanup.scan()
    plan = cleanup.apply(cleanup.propose("stray_file:posts", "quarantine"))
    assert cleanup.states(plan) == {"leftover.pdf": "done"}
    conditions = ("drift", "missing_birth", "counter_drift", "stray_file")
    assert cleanup.issues() == {f"{condition}:posts": "resolved" for condition in conditions}
    assert site.value(blocks("docs/sql.md", "sql")[0]) is True
