"""A command says what it checked, what it left out, and what it undid."""

from tests.support.site import DOCS_CONFIG


def said(site, words):
    return " ".join(site.run(words).stdout.split())


def test_the_where_of_a_file_rule_is_named_as_left_out(site):
    site.docs(["a", "gone"], ["a"], DOCS_CONFIG.replace(" }", ", where = 'id < 2' }"))
    for command in ("scan", "status"):
        assert "Only the rows where `id < 2` are checked for their files." in said(site, command)


def test_a_custom_check_counts_as_checked(site):
    site.configure("check.mine.sql = 'SELECT 1 WHERE false'")
    for command in ("scan", "status"):
        assert "1 custom check" in said(site, command)


def test_a_rejection_says_whose_approval_it_withdraws(site, cleanup):
    site.docs(["a"], ["a", "x"], DOCS_CONFIG.replace(" }", ", grace = '0s' }"))
    site.scan()
    plan = cleanup.approve(cleanup.propose("stray_file:docs", "quarantine", "x"))
    assert f"Withdrew plan {plan}, which ops had approved" in said(site, f"plans reject {plan} --by dev --reason no")
