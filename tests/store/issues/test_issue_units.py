"""What an issue holds after each scan, for reports that the test makes up."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.sql import SQL

from stocktake.cleanup.context import selection_of
from stocktake.core.errors import Unreachable
from stocktake.core.model import EVERYTHING, Coverage, Finding, Selection
from stocktake.core.units import Units
from stocktake.store.issues.lookup import find_issue
from stocktake.store.issues.record import draw_ticket, record
from stocktake.store.issues.unit_lists import read_units


class Scans:
    def __init__(self, site, store):
        self.site, self.store, self.clean, self.scope = site, store, site.check(), "docs"

    def find(self, wrong, covered=EVERYTHING):
        """Record a scan that finds the units `wrong`, a mapping of names to details."""
        units, part_of = Units.detailed(wrong.items()), None if self.scope == "docs" else "docs"
        findings = [Finding("phantom", "registry", self.scope, "Some are absent.", "Restore.", units, {}, part_of)]
        checked = {f"phantom:{self.scope}": covered} if covered else {}
        extent = replace(self.clean.extent, checked=checked)
        ticket = draw_ticket(self.store)
        with self.store.transaction() as transaction:
            return record(transaction, ticket, replace(self.clean, findings=findings * bool(wrong), extent=extent))

    def issue(self):
        with self.store.transaction() as transaction:
            return find_issue(transaction, f"phantom:{self.scope}")

    def units(self):
        with self.store.transaction() as transaction:
            return dict(read_units(transaction, self.issue().finding_id, None))

    def events(self):
        return self.site.column("SELECT event_type FROM stocktake.events ORDER BY id")


@pytest.fixture
def scans(site):
    site.docs([], [], "[registry.docs]")
    site.scan()
    with site.store() as store:
        yield Scans(site, store)


def pending(*names):
    return Coverage.all_but(Units.of(names))


def test_an_issue_holds_what_was_last_seen_wrong(scans):
    names, numbers = st.sampled_from(["1", "2", "10", "a\tb", "\\N", "ảnh"]), itertools.count()
    scan = st.tuples(st.dictionaries(names, st.sampled_from(["", "x", "y\n"])), st.sets(names), st.booleans())

    @settings(max_examples=25)
    @given(st.lists(scan, min_size=2, max_size=4))
    def check(history):
        scans.scope, expected = f"docs.{next(numbers)}", {"1": "first"}
        scans.find(expected)
        for wrong, listed, is_only in history:
            report = scans.find(wrong, Coverage(Units.of(listed), is_only))
            passed_over = bool(is_only and expected and not wrong and listed.isdisjoint(expected))
            expected = {name: detail for name, detail in expected.items() if (name in listed) != is_only} | wrong
            assert scans.units() == expected
            assert scans.issue().status == ("open" if expected else "resolved")
            assert [finding.count for finding in report.findings] == [len(expected)] * bool(
                expected and not passed_over
            )
            assert (f"phantom:{scans.scope}" in report.not_rechecked) == passed_over

    check()


def test_a_pending_unit_changes_nothing_and_keeps_its_registry_failed(scans):
    scans.find({"1": "a", "2": "b"})
    scans.find({"1": "a"}, pending("2"))
    report = scans.find({}, pending("1", "2"))
    assert scans.events() == ["issue_opened"]
    assert report.exit_code == 1
    assert report.registries[0].verification_status == "failed"


def test_a_new_detail_is_written_and_is_no_change(scans):
    scans.find({"1": "a", "2": "b"})
    untouched = "SELECT xmin::text FROM stocktake.issue_units WHERE unit = '1'"
    before = scans.site.value(untouched)
    scans.find({"1": "a", "2": "c"})
    assert scans.units() == {"1": "a", "2": "c"}
    assert scans.site.value(untouched) == before
    assert scans.events() == ["issue_opened"]


def test_an_issue_escalates_only_for_a_unit_that_was_wrong_all_along(scans):
    scans.store.config = scans.store.config.replace(severity={"phantom": ("warning", "critical")})
    scans.find({"1": ""})
    scans.site.sql("UPDATE stocktake.findings SET opened_at = now() - interval '25h'")
    scans.find({"2": ""})
    assert scans.issue().severity == "warning"
    scans.site.sql("UPDATE stocktake.issue_units SET wrong_since = wrong_since - interval '25h'")
    scans.find({"2": "another detail", "3": ""})
    assert scans.issue().severity == "critical"


def test_a_part_of_a_registry_is_checked_with_the_registry(scans):
    scans.scope = "docs.search"
    scans.find({"1": ""})
    assert selection_of(scans.issue()) == Selection.only(["docs"])
    assert scans.find({}, covered=None).not_rechecked == ["phantom:docs.search"]


def test_a_renamed_registry_keeps_its_history(site):
    site.docs([], [], "[registry.docs]")
    site.scan()
    site.sql("UPDATE stocktake.registry_history SET hour = hour - interval '1 day'")
    site.configure("registry.papers.table = 'docs'")
    site.scan()
    assert site.column("SELECT code FROM stocktake.registry_history ORDER BY 1") == ["docs", "papers", "papers"]


@pytest.mark.parametrize("timing", ["", "INITIALLY DEFERRED"])
def test_a_key_that_the_site_has_taken_stops_only_its_own_issue(site, timing):
    site.sql(f"""
        CREATE TABLE issues (id serial PRIMARY KEY, source text, coalesce_key text UNIQUE {timing});
        INSERT INTO issues (source, coalesce_key) VALUES ('legacy', 'phantom:docs')""")
    site.docs(
        ["a", "gone"], ["a", "x"], "store.issues = 'issues'\nregistry.docs.files = { root = 'up', column = 'path' }"
    )
    site.run("migrate")
    own = "SELECT coalesce_key FROM issues WHERE source <> 'legacy' AND coalesce_key LIKE '%:docs' ORDER BY 1"
    summaries = {finding.coalesce_key: finding.summary for finding in site.scan().findings}
    assert "could not be filed: the constraint issues_coalesce_key_key" in summaries["phantom:docs"]
    assert site.column(own) == ["stray_file:docs"]
    assert "phantom" in site.value("SELECT reason FROM stocktake.fn_count_integrity_check() WHERE code = 'docs'")
    site.sql("UPDATE issues SET coalesce_key = 'old' WHERE source = 'legacy'")
    site.scan()
    assert site.column(own) == ["phantom:docs", "stray_file:docs"]


def test_a_site_that_allows_one_open_row_for_each_key_stops_only_that_reopening(site):
    site.sql("""
        CREATE TABLE issues (id serial PRIMARY KEY, source text, status text, coalesce_key text);
        CREATE UNIQUE INDEX one_open ON issues (coalesce_key) WHERE status = 'open'""")
    site.docs(["a"], ["a", "x"], "store.issues = 'issues'\nregistry.docs.files = { root = 'up', column = 'path' }")
    site.run("migrate")
    site.scan()
    site.sql("UPDATE issues SET status = 'closed'")
    site.sql("INSERT INTO issues (source, status, coalesce_key) VALUES ('legacy', 'open', 'stray_file:docs')")
    assert any("could not be filed: the constraint one_open" in finding.summary for finding in site.scan().findings)
    site.sql("DELETE FROM issues WHERE source = 'legacy'")
    site.scan()
    assert site.column("SELECT status FROM issues WHERE coalesce_key = 'stray_file:docs'") == ["open"]


def test_a_session_that_ends_just_after_a_copy_is_a_broken_connection(scans):
    scans.site.sql("CREATE TABLE numbers (n int)")
    copy_then_die = SQL("COPY numbers FROM STDIN; SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(Unreachable, match="connection to the store broke"), scans.store.transaction() as transaction:
        transaction.copy(copy_then_die, [(1,)])
    assert scans.site.value("SELECT count(*) FROM numbers") == 0
