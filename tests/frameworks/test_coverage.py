import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found

TENANTS = """
    CREATE SCHEMA t1; CREATE TABLE t1.photos (id int); CREATE SCHEMA t2; CREATE TABLE t2.photos (id int);
    CREATE TABLE posts (id int PRIMARY KEY); CREATE TABLE scratch (id int); CREATE VIEW recent AS TABLE posts;
"""


def test_a_glob_covers_the_schemas_that_come_and_go(site):
    site.sql(TENANTS)
    site.configure("coverage.schemas = ['t*']\n[registry.'t1.photos']")
    assert found(site.scan()) == {"unregistered:t2.photos": ["t2.photos"]}
    site.sql("DROP SCHEMA t2 CASCADE")
    site.scan()
    assert site.value("SELECT status FROM stocktake.system_issues") == "resolved"


def test_count_others_registers_every_table_once(site):
    site.sql(TENANTS)
    site.configure(
        "coverage = { schemas = ['*'], ignore = ['scratch'], count_others = true }\nregistry.posts.table = 't1.photos'"
    )
    report = site.scan()
    assert found(report) == {}
    assert {result.code for result in report.registries} == {"posts", "public.posts", "t2.photos"}


def test_other_tables_need_births_only_if_they_have_the_column(site):
    site.sql("""
        CREATE TABLE born (code text); CREATE TABLE plain AS SELECT 1 id;
        CREATE TABLE coded (code text PRIMARY KEY); INSERT INTO coded VALUES ('A')""")
    site.configure("coverage.count_others = true\nbirths = { table = 'born', code = 'code', column = 'code' }")
    assert found(site.check()) == {"missing_birth:coded": ["A"]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("coverage.schemas = ['tenant_*']", "there is no schema 'tenant_\\*'"),
        ("coverage = { schemas = [], count_others = true }", "`count_others` has no effect"),
        ("mentions.skip = ['posts']\n[registry.posts]", "`\\[mentions]` has no effect"),
        ("verify.budget = '1GB'\n[registry.posts]", "`\\[verify]` has no effect"),
        ("[wagtail]", "wagtail.schema: there is no table 'public.wagtailcore_site'"),
    ],
)
def test_an_option_without_effect_is_an_error(site, config, message):
    site.sql(TENANTS)
    site.configure(config)
    with pytest.raises(ConfigError, match=message):
        site.check()
