import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.actions.remove_rows import RemovePhantomRows, RemoveUnusedRows
from stocktake.core.errors import Refused
from tests.support.jobs import after

DELETE = "DELETE FROM docs WHERE id = %(unit)s::int"


def configure(site, remove=DELETE, files="", more=""):
    rule = f"files = {{ root = 'up', column = 'path'{files} }}"
    site.configure(f'scan.grace = "0s"\n[registry.docs]\nremove = "{remove}"\n{rule}\n{more}')


def ids(site):
    return site.column("SELECT id FROM docs ORDER BY id")


class TestPhantoms:
    """Rows 2 and 3 have lost their files."""

    @pytest.fixture(autouse=True)
    def lost(self, site):
        site.docs(["a.pdf", "b.pdf", "c.pdf"], ["a.pdf"])
        configure(site)

    def plan(self, cleanup, *match):
        cleanup.scan()
        assert cleanup.pending() == []
        return cleanup.propose("phantom:docs", "remove_rows", *match)

    def test_the_rows_go_for_good_and_the_plan_keeps_their_values(self, site, cleanup):
        plan_id = cleanup.apply(self.plan(cleanup))
        assert (ids(site), cleanup.issues()) == ([1], {"phantom:docs": "resolved"})
        kept = [unit.row for unit in cleanup.do(plans.plan_units, plan_id, None)]
        assert kept == [{"id": "2", "path": "b.pdf"}, {"id": "3", "path": "c.pdf"}]
        with pytest.raises(Refused, match="cannot undo"):
            cleanup.undo(plan_id)

    def test_the_plan_keeps_no_secret(self, site, cleanup):
        site.sql("ALTER TABLE docs ADD share_token text DEFAULT 'hunter2', ADD hash text DEFAULT md5('')")
        configure(site, files=", checksum = 'hash'")
        site.sql("UPDATE docs SET hash = NULL WHERE id = 1")
        [unit] = cleanup.do(plans.plan_units, cleanup.apply(self.plan(cleanup, "2")), None)
        assert (unit.row["share_token"], len(unit.row["hash"])) == ("(withheld)", 32)

    def test_a_person_may_name_only_some(self, site, cleanup):
        cleanup.apply(self.plan(cleanup, "3"))
        assert ids(site) == [1, 2]

    @pytest.mark.parametrize("step", ["propose", "apply"])
    @pytest.mark.parametrize(
        ("option", "file", "reason"),
        [
            ("", "up/b.pdf", "its file b.pdf exists"),
            (", backup = 'backup'", "backup/b.pdf", "a copy of its file"),
            (", owns = '{id}/**'", "up/2/pages/1.png", "2/pages/1.png exists"),
            (", derived = '(?P<stem>.+)-small'", "up/b-small.png", "b-small.png exists"),
        ],
    )
    def test_a_row_stays_if_it_has_any_file_or_a_copy(self, site, cleanup, step, option, file, reason):
        site.files("backup/a.pdf")
        configure(site, files=option)
        plan_id = self.plan(cleanup)
        site.files(file)
        if step == "propose":
            plan_id = cleanup.propose("phantom:docs", "remove_rows")
            assert reason in cleanup.left_out(plan_id)["2"]
        cleanup.apply(plan_id)
        assert ids(site) == [1, 2]

    def test_a_row_stays_if_a_file_that_it_was_seen_to_have_exists(self, site, cleanup):
        cleanup.scan()
        site.sql("UPDATE docs SET path = 'typo.pdf' WHERE id = 1")
        assert "a.pdf, which still exists" in cleanup.left_out(self.plan(cleanup))["1"]

    @pytest.mark.parametrize("path", ["'another.pdf'", "NULL"])
    def test_a_row_that_names_another_file_by_now_stays(self, site, cleanup, path):
        plan_id = self.plan(cleanup)
        site.sql(f"UPDATE docs SET path = {path} WHERE id = 2")
        assert cleanup.states(cleanup.apply(plan_id)) == {"2": "skipped", "3": "done"}

    def test_a_row_that_changes_during_the_last_look_stays(self, site, cleanup, monkeypatch):
        plan_id = self.plan(cleanup)

        def change_after_the_next_look():
            after(monkeypatch, RemovePhantomRows, "_last_look", lambda: site.sql("UPDATE docs SET path = 'a.pdf'"))

        after(monkeypatch, RemovePhantomRows, "prepare", change_after_the_next_look)
        assert (cleanup.status(cleanup.apply(plan_id)), ids(site)) == ("skipped", [1, 2, 3])

    def test_nothing_goes_while_the_root_may_be_unmounted(self, site, cleanup):
        plan_id = self.plan(cleanup)
        (site.folder / "up/a.pdf").rename(site.folder / "up/.gitkeep")
        assert (cleanup.status(cleanup.apply(plan_id)), ids(site)) == ("approved", [1, 2, 3])

    @pytest.mark.parametrize("when", ["", "DEFERRABLE INITIALLY DEFERRED"])
    def test_a_row_that_the_site_refuses_fails_alone(self, site, cleanup, when):
        site.sql(f"CREATE TABLE orders (doc int REFERENCES docs {when}); INSERT INTO orders VALUES (2)")
        assert cleanup.states(cleanup.apply(self.plan(cleanup))) == {"2": "failed", "3": "done"}
        assert ids(site) == [1, 2]

    def test_the_plan_says_where_a_delete_cascades(self, site, cleanup):
        site.sql("""CREATE TABLE pages (id int PRIMARY KEY, doc int REFERENCES docs ON DELETE CASCADE);
            CREATE TABLE marks (page int REFERENCES pages ON DELETE CASCADE);
            CREATE TABLE posts (cover int REFERENCES docs ON DELETE SET NULL)""")
        preview = " ".join(cleanup.do(plans.find_plan, self.plan(cleanup)).preview)
        assert "cascades into public.marks, public.pages." in preview
        assert "clears public.posts.cover." in preview

    @pytest.mark.parametrize(
        ("condition", "reason"), [("id <= %(unit)s::int", "would change 2 rows"), ("id = -%(unit)s::int", "as it was")]
    )
    def test_a_statement_must_change_its_one_row(self, site, cleanup, condition, reason):
        configure(site, f"DELETE FROM docs WHERE {condition}")
        plan = cleanup.do(plans.find_plan, cleanup.apply(self.plan(cleanup)))
        assert (plan.status, reason in plan.outcome, ids(site)) == ("failed", True, [1, 2, 3])

    def test_a_killed_worker_runs_no_statement_twice(self, site, cleanup):
        site.sql("ALTER TABLE docs ADD times int DEFAULT 0")
        configure(site, "UPDATE docs SET times = times + 1 WHERE id = %(unit)s::int", more="where = 'times = 0'")
        plan_id = self.plan(cleanup)
        cleanup.apply_and_die_after(RemovePhantomRows, "apply", plan_id)
        cleanup.resume(plan_id)
        assert site.column("SELECT times FROM docs ORDER BY id") == [0, 1, 1]
        assert cleanup.states(plan_id) == {"2": "done", "3": "done"}

    def test_a_large_share_needs_consent(self, site, cleanup):
        site.sql("INSERT INTO docs (path) SELECT 'a.pdf' UNION ALL SELECT n::text FROM generate_series(1, 9) n")
        with pytest.raises(plans.NeedsConsent, match="11 of 13"):
            cleanup.approve(self.plan(cleanup))


class TestUnusedRows:
    """Nothing uses rows 2 and 3."""

    @pytest.fixture(autouse=True)
    def unused(self, site, cleanup):
        names = ["first.pdf", "second.pdf", "third.pdf"]
        site.docs(names, names)
        site.sql(
            "CREATE TABLE posts (doc int REFERENCES docs ON DELETE CASCADE, body text); INSERT INTO posts VALUES (1)"
        )
        configure(site, more="unused = true")
        cleanup.scan()

    def test_a_row_goes_only_by_name_and_its_file_is_then_abandoned(self, site, cleanup):
        with pytest.raises(Refused, match="--match"):
            cleanup.propose("unused_row:docs", "remove_rows")
        cleanup.apply(cleanup.propose("unused_row:docs", "remove_rows", "2"))
        assert ids(site) == [1, 3]
        cleanup.apply(cleanup.propose("stray_file:docs", "quarantine"))
        assert cleanup.in_quarantine() == ["second.pdf"]

    def test_a_row_that_has_come_into_use_stays(self, site, cleanup):
        plan_id = cleanup.propose("unused_row:docs", "remove_rows", "*")
        site.sql("INSERT INTO posts VALUES (NULL, 'See second.pdf')")
        assert cleanup.states(cleanup.apply(plan_id)) == {"2": "skipped", "3": "done"}

    def test_no_cascade_takes_a_row_that_came_after_the_search(self, site, cleanup, monkeypatch):
        plan_id = cleanup.propose("unused_row:docs", "remove_rows", "*")
        after(monkeypatch, RemoveUnusedRows, "_last_look", lambda: site.sql("INSERT INTO posts VALUES (2)"))
        assert cleanup.states(cleanup.apply(plan_id)) == {"2": "skipped", "3": "done"}
        assert site.value("SELECT count(*) FROM posts") == 2
