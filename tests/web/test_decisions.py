"""A decision applies to what the person saw, and a plan says what became of it."""

import re

import pytest

from stocktake.cleanup import plans
from stocktake.store.events import jobs
from tests.support.pages import bury_jobs, words_of


@pytest.fixture
def two(planned, serve):
    """Two people, each signed in."""
    chi, dung = serve(planned), serve(planned)
    chi.sign_in("Chi")
    dung.sign_in("Dũng")
    return chi, dung


def issue_status(site):
    return site.value("SELECT status FROM stocktake.system_issues")


def test_forms_of_a_page_from_before_the_last_scan_are_refused_with_the_news(strays, serve):
    site = strays("1.tmp", "2.tmp")
    web = serve(site)
    web.sign_in()
    archive, make_plan = web.form("/issues/1", "archive"), web.form("/issues/1", "plans")
    site.files(*(f"up/{number}.tmp" for number in range(3, 13)))
    site.scan()
    refused = archive(reason="only two")
    assert refused.status_code == 409
    assert re.search(r"It now has 12 units, not 2\. .*12 .*files.* Nothing was done", words_of(refused))
    assert issue_status(site) == "open"
    back = re.search(r'href="(/issues/1\?typed=[^"]+)"', refused.text)[1]
    assert 'value="only two"' in web.get(back).text
    assert "has changed since you saw it" in words_of(make_plan(action="quarantine", match="*.tmp"))
    assert site.column("SELECT id FROM stocktake.plans") == []


def test_a_second_archive_leaves_the_first_ones_date(planned, two):
    first, second = (web.form("/issues/1", "archive") for web in two)
    assert first(reason="known", until="2999-01-31").status_code == 303
    assert first(reason="known", until="2999-01-31").status_code == 303, "a double click"
    assert "Chi archived stray_file:docs" in words_of(second(reason="for ever", until=""))
    assert planned.value("SELECT archived_until FROM stocktake.findings").year == 2999


def test_a_stale_reject_withdraws_no_approval_and_says_who_won(planned, two):
    approve, reject = two[0].form("/plans/1", "approve"), two[1].form("/plans/1", "reject")
    late_approve = two[1].form("/plans/1", "approve")
    assert approve().status_code == 303
    assert approve().status_code == 303, "a double click"
    for refused in (reject(reason="no"), late_approve()):
        assert refused.status_code == 409
        assert "Chi approved plan 1" in words_of(refused)
    assert planned.value("SELECT status FROM stocktake.plans") == "approved"


def test_programs_can_send_what_they_saw(planned, serve):
    web = serve(planned)
    web.use_token()
    seen = web.json("/api/issues/1")["state"]
    archived = web.post("/api/issues/1/archive", json={"reason": "known", "seen": seen}).json()
    assert web.post("/api/issues/1/archive", json={"reason": "again", "seen": seen}).status_code == 409
    assert web.post("/api/issues/1/unarchive", json={"seen": archived["state"]}).json()["status"] == "open"
    web.post("/api/plans/1/approve").raise_for_status()
    assert web.post("/api/plans/1/reject", json={"seen": "pending"}).status_code == 409


@pytest.mark.parametrize("exposure", [{}, {"on_loopback": False}])
@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ("UPDATE stocktake.tokens SET revoked_at = now()", "has been revoked"),
        ("UPDATE stocktake.browser_sessions SET expires_at = now()", "has expired"),
        ("DELETE FROM stocktake.browser_sessions", "You have signed out"),
    ],
)
def test_an_ended_session_is_told_why_and_led_back(planned, serve, exposure, ending, why):
    web, reason = serve(planned, **exposure), "界" * 1000
    web.sign_in()
    reject = web.form("/plans/1", "reject")
    planned.sql(ending)
    refused = reject(reason=reason)
    assert refused.status_code == 401
    assert why in words_of(refused)
    assert "Nothing was done" in words_of(refused)
    assert "/reject" not in refused.text
    back = re.search(r'name="next" value="([^"]+)"', refused.text)[1]
    page = web.post("/login", data={"token": web.token("Chi"), "next": back}, follow_redirects=True)
    assert page.url.path == "/plans/1"
    assert f'value="{reason}"' in page.text


def test_the_dead_letter_queue_is_paged_and_its_rows_differ(planned, two):
    chi, dung = two
    bury_jobs(planned, 25)
    pages = [
        re.findall(r"Job \d+ for notify.chat digest of scan (\d+)", chi.read("/events", dead_page=n)) for n in (1, 2)
    ]
    assert pages == [list(map(str, range(1, 21))), list(map(str, range(21, 26)))]
    job = planned.value("SELECT min(id) FROM stocktake.procrastinate_jobs")
    assert "/discard" not in chi.get("/events").text, "a discard needs a confirmation"
    retry_all = dung.form("/events", "jobs/retry")
    first, second = (web.form(f"/jobs/{job}?discard=true", "discard") for web in two)
    assert [first().status_code, first().status_code] == [303, 303]
    assert f"Chi discarded job {job}" in words_of(second())
    assert "now holds 24 jobs, not 25" in words_of(retry_all())
    assert "Discarded by Chi" in dung.read(f"/jobs/{job}")


@pytest.mark.parametrize(("status", "words"), [("failed", "has given up"), ("todo", "will be tried again")])
def test_a_plan_whose_job_fails_shows_the_error_and_links_to_it(planned, serve, cleanup, status, words):
    cleanup.approve(1)
    job = planned.value(
        "UPDATE stocktake.procrastinate_jobs SET status = %s, attempts = 3 WHERE task_name = 'plan' RETURNING id",
        [status],
    )
    planned.sql("UPDATE stocktake.job_details SET last_error = 'the disk is full', failed_at = now()")
    planned.sql("INSERT INTO stocktake.procrastinate_workers DEFAULT VALUES")
    web = serve(planned)
    for shown in (web.read("/plans/1"), web.json("/api/plans/1")["activity"], planned.run("plans show 1").stdout):
        assert words in shown
        assert "the disk is full" in shown
        assert "is applying" not in shown
    for listed in (web.read("/plans"), web.read("/issues/1"), planned.run("plans list").stdout):
        assert words in listed
    assert web.json("/api/plans")[0]["job_trouble"] == {"failed": "dead", "todo": "retrying"}[status]
    assert f'href="/jobs/{job}"' in web.get("/plans/1").text
    for path in ("/events", f"/jobs/{job}"):
        assert 'href="/plans/1"' in web.get(path).text


def test_a_rejected_plans_units_are_not_planned(planned, serve, cleanup):
    cleanup.do(plans.reject, 1, "ops")
    web = serve(planned)
    assert 'data-is="planned"' not in web.get("/plans/1").text
    assert "It changed nothing." in web.read("/plans/1")
    assert web.json("/api/plans/1/units")[0]["meaning"] == "not applied"


def test_a_file_that_an_undo_left_in_quarantine_is_not_green(planned, serve, cleanup):
    cleanup.apply(1)
    planned.write("up/stray.pdf", "a newer file")
    cleanup.undo(1)
    page = serve(planned).get("/plans/1").text
    assert 'data-is="not restored"' in page
    assert 'data-is="done"' not in page


def test_a_purged_plan_is_not_reversible(planned, serve, cleanup):
    cleanup.apply(1)
    web = serve(planned)
    assert "It can be undone." in web.read("/plans/1")
    planned.run("plans purge --by ops --older-than 0s --yes")
    assert "1 file of it was deleted for good. It cannot be undone." in web.read("/plans/1")


def test_a_large_plan_gives_its_reasons_and_each_front_end_its_own_way_to_consent(strays, serve, cleanup):
    site = strays(*(f"{number}.tmp" for number in range(12)))
    reasons = cleanup.do(plans.find_plan, cleanup.propose("stray_file:docs", "quarantine", "*.tmp")).large_reasons
    web = serve(site)
    web.sign_in()
    refusal = site.run("plans approve 1 --by ops", 2).stderr
    for shown in (web.read("/plans/1"), site.run("plans show 1").stdout, refusal):
        assert reasons[0] in shown
    assert refusal.count("--allow-large") == 1
    on_the_page = words_of(web.submit("/plans/1/approve"))
    assert "tick the box" in on_the_page
    assert "--allow-large" not in on_the_page


def test_a_restore_from_the_page_takes_only_the_configured_backup(site, serve, cleanup):
    site.docs(
        ["a", "lost", "elsewhere"], ["a"], "registry.docs.files = { root = 'up', column = 'path', backup = 'backup' }"
    )
    site.files("backup/lost", "typed/elsewhere")
    site.scan()
    web, typed = serve(site), {"from": str(site.folder / "typed")}
    web.sign_in()
    assert 'value="restore"' in web.get("/issues/phantom:docs").text
    plan = web.form("/issues/phantom:docs", "plans")(action="restore", **typed).headers["location"]
    assert "What it leaves out 1" in web.read(plan)
    assert [unit["unit"] for unit in web.json(f"/api{plan}/unmendable")] == ["3"]
    assert len(web.get(f"{plan}/unmendable.csv").text.splitlines()) == 2
    web.form(plan, "approve")()
    cleanup.drain()
    assert sorted(path.name for path in (site.folder / "up").glob("[!.]*")) == ["a", "lost"]
    web.use_token("program")
    assert web.post("/api/issues/phantom:docs/plans", json={"action": "restore", **typed}).status_code == 422
    shown = site.run("plans propose phantom:docs --action restore --from typed --by ops").stdout
    assert "elsewhere" in shown


def test_a_job_that_succeeded_shows_no_old_error_and_links_to_its_issue(strays, serve):
    site = strays("stray.pdf")
    job = site.value("UPDATE stocktake.procrastinate_jobs SET status = 'failed' RETURNING id")
    site.sql("UPDATE stocktake.job_details SET last_error = 'the disk is full', failed_at = now()")
    web = serve(site)
    web.sign_in()
    assert "the disk is full" in web.read(f"/jobs/{job}")
    web.submit(f"/jobs/{job}/retry")
    site.run("worker --drain")
    page = web.get(f"/jobs/{job}").text
    assert "the disk is full" not in page
    assert 'href="/issues/stray_file:docs"' in page


def test_a_withdrawal_is_logged_as_one(planned, serve, cleanup):
    cleanup.approve(1)
    web = serve(planned)
    web.sign_in("Chi")
    web.form("/plans/1", "reject")()
    assert "Withdrawn by Chi" in web.read("/plans/1")


def test_a_plan_that_was_undone_in_part_is_listed_so(strays, serve, cleanup):
    site = strays("1.tmp", "2.tmp")
    cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "*.tmp"))
    site.write("up/1.tmp", "a newer file")
    cleanup.undo(1)
    assert "partly undone" in serve(site).read("/plans")


def test_an_unused_row_is_ticked_and_its_values_stay_off_the_page(site, serve, cleanup):
    rule = "files = { root = 'up', column = 'path', grace = '0' }"
    remove = "remove = 'DELETE FROM docs WHERE id = %(unit)s::int'"
    site.docs(
        ["a.png", "b.png", "c.png"], ["a.png", "b.png", "c.png"], f"[registry.docs]\n{rule}\nunused = true\n{remove}"
    )
    site.sql("CREATE TABLE pages (doc int REFERENCES docs); INSERT INTO pages VALUES (1)")
    site.scan()
    web = serve(site)
    web.sign_in()
    page = "/issues/unused_row:docs"
    _, ticked = re.findall(r'name="match" value="([^"]+)"', web.get(page).text)
    plan = web.form(page, "plans")(action="remove_rows", match=ticked).headers["location"]
    assert "The plan cannot be undone." in web.read(plan)
    web.form(plan, "approve")()
    cleanup.drain()
    assert site.column("SELECT id FROM docs ORDER BY id") == [1, 2]
    assert "path c.png" not in web.read(plan)
    [unit] = site.json("plans show 1 --all-units")["units"]
    assert unit["row"]["path"] == "c.png"


def test_a_sites_own_orphans_are_counted_again_from_their_page(site, serve, cleanup):
    site.sql("""
        CREATE TABLE t AS SELECT 1 id, 'T-1' code;
        CREATE TABLE births AS SELECT 'T-' || n code, 't' tbl FROM generate_series(1, 2) n;
        CREATE TABLE catalog AS SELECT 'T' code, 't' source_location, 1 record_count, 5 orphan_count;
        CREATE FUNCTION refresh() RETURNS void LANGUAGE sql AS 'UPDATE catalog SET orphan_count = 0'""")
    births = "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code', alive = 'true' }"
    site.configure(f"catalog.table = 'catalog'\ncleanup.call.recount = 'refresh'\n{births}")
    site.scan()
    web = serve(site)
    web.sign_in()
    assert "1 birth record has no row (T), and 5 orphans are reported by the site (T)." in web.read("/")
    assert "T-2" in web.read("/issues/stranded_birth:T")
    plan = web.form("/issues/reported_orphans:T", "plans")(action="recount").headers["location"]
    web.form(plan, "approve")()
    cleanup.drain()
    assert web.json("/api/issues/reported_orphans:T")["status"] == "resolved"


def test_a_digests_job_links_to_the_issues_that_it_tells_of(site, serve, monkeypatch):
    monkeypatch.setenv("CHAT", "json://127.0.0.1:9")  # no worker runs, so nothing is sent
    site.docs(
        ["a", "gone"], ["a"], "registry.docs.files = { root = 'up', column = 'path' }\nnotify.ops.url_env = 'CHAT'"
    )
    site.scan()
    job = site.value("SELECT id FROM stocktake.procrastinate_jobs WHERE task_name = 'digest'")
    assert 'href="/issues/phantom:docs"' in serve(site).get(f"/jobs/{job}").text


def test_undoing_a_plan_whose_job_is_dead_reports_no_failed_undo(planned, serve, cleanup):
    cleanup.apply(1)
    planned.sql("""
        UPDATE stocktake.plans SET status = 'approved', finished_at = NULL;
        DELETE FROM stocktake.procrastinate_jobs""")
    cleanup.do(jobs.wake_plan, 1)
    planned.sql("""
        UPDATE stocktake.procrastinate_jobs SET status = 'failed';
        UPDATE stocktake.job_details SET last_error = 'the disk is full', failed_at = now()""")
    web = serve(planned)
    web.sign_in()
    assert "has given up" in web.read("/plans/1")
    assert "events retry" not in web.read("/plans/1")
    web.form("/plans/1", "undo")()
    assert "The undo waits for a worker" in web.read("/plans/1")
    assert web.json("/api/jobs/dead") == []
