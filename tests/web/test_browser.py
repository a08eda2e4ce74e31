import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a tab on a server. Anything that the page fails to load, or that its policy blocks, fails the test."""
    contexts, complaints = [], []

    def open_tab(web, **options):
        contexts.append(browser.new_context(base_url=str(web.base_url), **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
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


def test_from_a_finding_through_approval_to_resolution_and_back(strays, serve, visit):
    names = ["<img src=x>.png", *(f"Bản nháp {number}.docx" for number in range(11))]
    site = strays(*names)
    web = serve(site)
    page = visit(web)
    heading(page).to_have_text("Mismatches need attention")
    page.get_by_role("link", name="stray_file").click()
    page.get_by_label("Search units").fill("IMG")
    press(page, "Search")
    expect(page.locator(".units li")).to_have_text(["<img src=x>.png"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download matches").click()
    assert download.value.path().read_text("utf-8-sig") == "unit\n<img src=x>.png\n"

    sign_in(page, web)
    press(page, "Make a plan: quarantine the files")
    expect(page.locator("#units tbody tr")).to_have_count(12)
    press(page, "Approve")
    heading(page).to_contain_text("pending")
    page.get_by_label("I have made sure").check()
    press(page, "Approve")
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
    press(page, "Undo")
    expect(page.get_by_text("the undo waits")).to_be_visible()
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
    enter(page.get_by_label("Reason for rejecting"), "vẫn cần")
    heading(page).to_contain_text("rejected")
    enter(page.get_by_role("link", name="stray_file:docs"))
    heading(page).to_contain_text("open")
    enter(page.get_by_label("Reason"), "đã biết")
    expect(page.locator(".timeline")).to_contain_text("Archived by Vận hành đã biết", use_inner_text=True)
    enter(page.get_by_role("link", name="Events"))
    enter(page.get_by_role("button", name="Retry"))
    expect(page.get_by_role("heading", name="Dead-letter queue 0")).to_be_visible()


def test_every_page_fits_a_phone_in_the_dark(strays, serve, visit):
    web = serve(strays("không_có_khoảng_trắng_" * 8))
    web.use_token("program")
    web.post("/api/issues/1/plans", json={"action": "quarantine"}).raise_for_status()
    page = visit(web, viewport={"width": 320, "height": 640}, color_scheme="dark")
    sign_in(page, web)
    for path in ("/", "/registries/docs", "/issues", "/issues/1", "/plans", "/plans/1", "/events", "/api", "/login"):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64
