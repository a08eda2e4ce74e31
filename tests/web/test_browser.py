import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pages import bury_jobs
from tests.support.site import DOCS_CONFIG

BROWSERS = (
    *(os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# The browser may reach the test's own server, and nothing else.
OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-domain-reliability"),
    *("--disable-sync", "--no-pings", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def is_complaint(message):
    """A refusal is a page like any other, but the browser logs its status."""
    return message.type == "error" and not re.search("status of (401|409)", message.text)


@pytest.fixture
def visit(browser):
    """Opens a tab on a server. Anything that the page fails to load, or that its policy blocks, fails the test."""
    contexts, complaints = [], []

    def open_tab(web, **options):
        contexts.append(browser.new_context(base_url=str(web.base_url), **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: is_complaint(message) and complaints.append(message.text))
        page.goto("/")
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not complaints


def sign_in(page, web):
    page.get_by_role("link", name="Sign in").first.click()
    page.get_by_label("Token").fill(web.token())
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def heading(page):
    return expect(page.get_by_role("heading", level=1))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def decide(page, verb):
    page.get_by_text(f"{verb}…").click()
    page.get_by_role("button", name=re.compile(f"^{verb} ")).click()


def test_from_a_finding_through_approval_to_resolution_and_back(strays, serve, visit):
    names = ["<img src=x>.png", *(f"Bản nháp {number}.docx" for number in range(11))]
    site = strays(*names)
    web = serve(site)
    page = visit(web)
    heading(page).to_have_text("Mismatches need attention")
    page.get_by_role("link", name="12 files are stray").click()
    page.get_by_label("Search units").fill("IMG")
    press(page, "Search")
    expect(page.locator(".units .unit")).to_have_text(["<img src=x>.png"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download matches").click()
    assert download.value.path().read_text("utf-8-sig").startswith("unit,detail\n<img src=x>.png,")

    sign_in(page, web)
    for box in page.locator(".groups").get_by_role("checkbox").all():
        box.check()
    page.locator("button[value=quarantine]").first.click()
    expect(page.locator("#units tbody tr")).to_have_count(12)
    decide(page, "Approve")
    heading(page).to_contain_text("pending")
    page.get_by_label("I have made sure").check()
    press(page, "Approve plan 1")
    expect(page.get_by_text("No worker is running")).to_be_visible()
    site.run("worker --drain")
    page.reload()
    heading(page).to_contain_text("applied")
    expect(page.get_by_text("Approved by Vận hành")).to_be_visible()
    assert not any((site.folder / "up" / name).exists() for name in names)
    page.get_by_role("link", name="stray_file:docs").click()
    heading(page).to_contain_text("resolved")
    page.get_by_role("link", name="Overview").click()
    heading(page).to_have_text("Everything is verified")

    page.goto("/plans/1")
    decide(page, "Undo")
    expect(page.get_by_text("The undo waits")).to_be_visible()
    site.run("worker --drain")
    page.reload()
    heading(page).to_contain_text("undone")
    assert all((site.folder / "up" / name).exists() for name in names)


def test_rejecting_archiving_and_retrying_by_keyboard(planned, serve, visit):
    def tab_to(locator):
        locator.wait_for()
        for _ in range(40):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    def enter(locator, text=""):
        tab_to(locator)
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    planned.sql("UPDATE stocktake.procrastinate_jobs SET status = 'failed'")
    web = serve(planned)
    page = visit(web)
    sign_in(page, web)
    enter(page.get_by_role("link", name="Review 1 plan"))
    enter(page.get_by_role("link", name=re.compile("Plan 1")))
    enter(page.get_by_text("Reject…"))
    enter(page.get_by_label("Reason for rejecting"), "vẫn cần")
    heading(page).to_contain_text("rejected")
    enter(page.get_by_role("link", name="stray_file:docs"))
    heading(page).to_contain_text("open")
    enter(page.get_by_label("Reason"), "đã biết")
    expect(page.locator(".timeline")).to_contain_text("Archived by Vận hành đã biết", use_inner_text=True)
    enter(page.get_by_role("link", name="Events"))
    enter(page.get_by_role("button", name="Retry"))
    heading(page).to_contain_text("waiting")


def test_every_page_fits_a_phone_in_the_dark(strays, serve, visit):
    web = serve(strays("không_có_khoảng_trắng_" * 8))
    web.use_token("program")
    web.post("/api/issues/1/plans", json={"action": "quarantine", "match": ["k*"]}).raise_for_status()
    page = visit(web, viewport={"width": 320, "height": 640}, color_scheme="dark")
    sign_in(page, web)
    pages = ("/", "/registries/docs", "/issues", "/issues/1", "/plans", "/plans/1", "/events", "/jobs/1", "/api")
    for path in (*pages, "/login"):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


def two_clicks(page, locator):
    """A slow double click, whose second half lands on whatever the first has brought up."""
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    place = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    with page.expect_navigation():
        page.mouse.click(*place)
    page.mouse.click(*place)
    page.wait_for_load_state()


def test_a_double_click_on_approve_approves(planned, serve, visit, cleanup):
    web = serve(planned)
    page = visit(web)
    sign_in(page, web)
    page.goto("/plans/1")
    page.get_by_text("Approve…").click()
    two_clicks(page, page.get_by_role("button", name="Approve plan 1"))
    heading(page).to_contain_text("approved")
    page.reload()
    decide(page, "Withdraw")
    heading(page).to_contain_text("rejected")
    page.goto(f"/plans/{cleanup.propose('stray_file:docs', 'quarantine', '*.pdf')}")
    page.get_by_text("Approve…").click()
    page.get_by_role("button", name="Approve plan 2").dblclick(delay=20)
    heading(page).to_contain_text("approved")


def test_no_single_click_on_a_plan_that_was_just_opened_decides_it(planned, serve, visit, cleanup):
    web = serve(planned)
    page = visit(web)
    sign_in(page, web)
    for step in (lambda: None, lambda: cleanup.approve(1), cleanup.drain):
        step()
        page.goto("/plans/1")
        expect(page.locator("main form")).not_to_have_count(0)
        expect(page.locator("main button:visible")).to_have_count(0)


def test_the_page_holds_still_while_a_withdrawal_is_considered(planned, serve, visit, cleanup):
    cleanup.approve(1)
    planned.sql("INSERT INTO stocktake.procrastinate_workers (last_heartbeat) VALUES (now() + interval '1h')")
    web = serve(planned)
    page = visit(web)
    sign_in(page, web)
    page.goto("/plans/1")
    refresh = page.locator("meta[http-equiv=refresh]")
    expect(refresh).to_have_count(1)
    page.get_by_text("Withdraw…").click()
    expect(page.get_by_role("button", name="Withdraw the approval")).to_be_visible()
    expect(refresh).to_have_count(0)


def test_a_double_click_pins_once_and_makes_one_plan(strays, serve, visit):
    site = strays("stray.pdf", "other.pdf")
    web = serve(site)
    page = visit(web)
    sign_in(page, web)
    page.goto("/registries/docs")
    two_clicks(page, page.get_by_role("button", name="Pin to the top"))
    assert site.column("SELECT removed_at FROM stocktake.pins") == [None]
    page.goto("/issues/1")
    page.get_by_label("Take stray.pdf").check()
    page.locator("#units button[value=quarantine]").dblclick(delay=20)
    heading(page).to_contain_text("Plan 1")
    assert site.sql("SELECT status, unit_count FROM stocktake.plans") == [("pending", 1)]


def test_the_result_of_a_search_or_filter_of_registries_is_on_the_screen(site, serve, visit):
    tables = "".join(f"\nregistry.t{number}.table = 'docs'\ncheck.c{number}.sql = 'SELECT 1'" for number in range(16))
    site.docs(["a"], ["a", "b"], DOCS_CONFIG + tables)
    site.scan()
    page = visit(serve(site), viewport={"width": 1100, "height": 500})
    page.get_by_label("Search registries").fill("t12")
    press(page, "Search")
    expect(page.get_by_role("link", name="t12", exact=True)).to_be_in_viewport()
    page.goto("/")
    page.get_by_role("link", name="Failed").click()
    expect(page).to_have_url(re.compile("status=failed"))
    expect(page.get_by_role("link", name="docs", exact=True)).to_be_in_viewport()


def test_a_double_click_discards_nothing_and_retries_one_job(strays, serve, visit):
    site = strays("stray.pdf")
    bury_jobs(site, 3)
    web = serve(site)
    page = visit(web)
    sign_in(page, web)
    page.goto("/events")
    two_clicks(page, page.get_by_role("link", name="Discard…").first)
    assert site.column("SELECT act FROM stocktake.job_decisions") == []
    page.goto("/events")
    two_clicks(page, page.get_by_role("button", name="Retry", exact=True).first)
    page.goto("/events")
    page.get_by_role("link", name="Discard…").first.click()
    two_clicks(page, page.get_by_role("button", name="Discard job"))
    assert site.column("SELECT act FROM stocktake.job_decisions ORDER BY id") == ["retried", "discarded"]


def test_after_back_the_filter_agrees_with_its_list(strays, serve, visit):
    page = visit(serve(strays("stray.pdf")))
    page.goto("/issues?condition=stray_file")
    page.get_by_label("Status").select_option("resolved")
    page.get_by_label("Search").fill("nothing")
    press(page, "Filter")
    expect(page).to_have_url(re.compile("condition=stray_file"))
    expect(page.get_by_text("No issue matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="Stray file")).to_be_visible()
    expect(page.get_by_label("Status")).to_have_value("open")
    expect(page.get_by_label("Search")).to_have_value("")


def test_the_next_page_is_two_tabs_away(strays, serve, visit):
    page = visit(serve(strays(*(f"{number:03}.tmp" for number in range(160)))))
    page.goto("/issues/1?page=2#list")
    for position in ("101–150 of 160", "151–160 of 160"):
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("#list")).to_contain_text(position)


def test_a_revoked_session_keeps_what_was_typed_and_comes_back(strays, serve, visit):
    site = strays("stray.pdf")
    web = serve(site)
    page = visit(web)
    sign_in(page, web)
    page.goto("/issues/1")
    page.get_by_label("Reason").fill("đã biết & <chấp nhận>")
    page.get_by_label("Reopen anyway on").fill("2999-01-31")
    site.sql("UPDATE stocktake.tokens SET revoked_at = now()")
    press(page, "Archive")
    expect(page.get_by_role("alert")).to_contain_text("has been revoked. Nothing was done.")
    page.get_by_label("Token").fill(web.token("Chi"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Reason")).to_have_value("đã biết & <chấp nhận>")
    press(page, "Archive")
    expect(page.get_by_text("or on 2999-01-31")).to_be_visible()
    press(page, "Unarchive")
    heading(page).to_contain_text("open")
    expect(page.locator(".timeline")).to_contain_text("Unarchived by Chi", use_inner_text=True)


def test_tables_that_are_only_counted_fold_away(site, serve, visit):
    site.docs(["a"], ["a"], DOCS_CONFIG + "".join(f"\nregistry.t{number}.table = 'docs'" for number in range(5)))
    site.scan()
    page = visit(serve(site))
    expect(page.get_by_role("link", name="docs", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="t3", exact=True)).to_be_hidden()
    page.get_by_text("5 tables only counted").click()
    expect(page.get_by_role("link", name="t3", exact=True)).to_be_visible()
