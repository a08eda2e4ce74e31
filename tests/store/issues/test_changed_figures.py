"""A drift has the same one unit however far its figures are apart."""

import pytest

from stocktake.core.errors import Outdated
from stocktake.store.issues.decisions import archive
from stocktake.store.issues.lookup import find_issue


def test_archiving_is_refused_if_the_figures_have_changed_since_they_were_seen(site, cleanup):
    site.sql("""CREATE TABLE tags AS SELECT generate_series(1, 5) id;
        CREATE TABLE catalog AS SELECT 'T' code, 'tags' registry_collection, 3 record_count""")
    site.configure("catalog.table = 'catalog'")
    site.scan()
    seen = cleanup.do(find_issue, "drift:T").state
    site.scan()
    assert cleanup.do(find_issue, "drift:T").state == seen
    site.sql("INSERT INTO tags SELECT generate_series(6, 500)")
    site.scan()
    with pytest.raises(Outdated, match="the live figure is 500"):
        cleanup.do(archive, "drift:T", reason="only two", by="ops", seen=seen)
    assert cleanup.do(find_issue, "drift:T").status == "open"
