import pytest

from tests.support.site import DOCS, found, registry

CONFIG = """
[registry.approvals]
where = "status = 'applied'"
relations = [{ column = "target", table_from = "collection", report_as = "phantom_approval" }]
"""


@pytest.fixture
def approvals(site):
    site.sql(f"""{DOCS} INSERT INTO docs (path) VALUES ('a');
        CREATE TABLE approvals (id serial PRIMARY KEY, status text, collection text, target text);
        INSERT INTO approvals (status, collection, target) VALUES ('applied', 'docs', '1'), ('pending', 'docs', '9')""")
    site.configure(CONFIG)
    return site


def applied(site, collection, target):
    site.sql("INSERT INTO approvals (status, collection, target) VALUES ('applied', %s, %s)", [collection, target])


def test_an_approval_that_is_not_applied_needs_no_target(approvals):
    assert found(approvals.check()) == {}


@pytest.mark.parametrize(("collection", "target"), [("docs", "9"), ("docs", "nine"), ("dropped", "1")])
def test_an_absent_target_is_information_and_no_orphan(approvals, collection, target):
    applied(approvals, collection, target)
    report = approvals.scan()
    assert found(report) == {"phantom_approval:approvals": ["3"]}
    assert registry(report, "approvals")["orphan"] == 0
    assert approvals.sql("SELECT issue_type, severity FROM stocktake.system_issues") == [
        ("apr_phantom_applied", "info")
    ]


def test_no_target_at_all_counts_where_one_is_required(approvals):
    applied(approvals, "docs", None)
    assert found(approvals.check()) == {}
    approvals.configure(CONFIG.replace("report_as", "required = true, report_as"))
    assert found(approvals.check()) == {"phantom_approval:approvals": ["3"]}


def test_a_target_that_cannot_be_read_is_not_absent(approvals):
    approvals.read_as("GRANT SELECT ON approvals TO {role}")
    assert found(approvals.check()) == {"unverifiable:approvals": 1}


def test_the_issue_resolves_once_the_change_is_applied(approvals):
    applied(approvals, "docs", "2")
    approvals.scan()
    approvals.sql("INSERT INTO docs (path) VALUES ('b')")
    approvals.scan()
    assert approvals.column("SELECT status FROM stocktake.system_issues") == ["resolved"]


def test_an_absent_effect(approvals):
    approvals.sql("CREATE TABLE change_log (approval int); INSERT INTO change_log VALUES (1)")
    applied(approvals, "docs", "1")
    effect = "{ column = 'id', to = 'change_log.approval', report_as = 'phantom_approval' }"
    approvals.configure(CONFIG.replace("}]", f"}}, {effect}]"))
    assert found(approvals.check()) == {"phantom_approval:approvals": ["3"]}
