"""The store's schema is not searched for mentions, so it may hold none of the site's tables."""

import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import DOCS_CONFIG, found

CONFIG = f"store.schema = 'ops'\n{DOCS_CONFIG}"


def test_a_schema_with_a_table_of_the_site_is_refused(site):
    site.docs(["a.pdf"], ["a.pdf", "draft.pdf"], CONFIG)
    site.sql("CREATE SCHEMA ops; CREATE TABLE ops.drafts AS SELECT 'draft.pdf' path")
    with pytest.raises(ConfigError, match=r"a schema of its own, and this one has ops\.drafts"):
        site.scan()
    assert site.column("SELECT tablename FROM pg_tables WHERE schemaname = 'ops'") == ["drafts"]


def test_an_empty_schema_that_an_administrator_made_will_do(site):
    site.docs(["a.pdf"], ["a.pdf"], CONFIG)
    site.sql("CREATE SCHEMA ops")
    assert found(site.scan()) == {}
