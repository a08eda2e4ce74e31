import httpx
import pytest

from stocktake.cleanup.propose import propose
from stocktake.store.issues import unit_lists
from stocktake.web.pages import issues as issue_pages
from stocktake.web.pages import plans as plan_pages

NAMES = ["a.tmp", "b.tmp", "c.tmp"]


def broken_download(web, address):
    received = []
    with web.stream("GET", address) as response, pytest.raises(httpx.RemoteProtocolError):
        received.extend(response.iter_text())
    return "".join(received)


def after_first_page(monkeypatch, module, change):
    """Runs `change` just before the download's second page is read."""
    reading, calls = module.reading, []

    def interrupted(request):
        calls.append(request)
        if len(calls) == 3:
            change()
        return reading(request)

    monkeypatch.setattr(module, "reading", interrupted)


@pytest.mark.parametrize("removed", [NAMES, NAMES[1:2]])
def test_a_scan_breaks_off_the_download_of_units_that_it_changes(strays, serve, monkeypatch, caplog, removed):
    site = strays(*NAMES)
    web = serve(site)
    monkeypatch.setattr(unit_lists, "_BATCH", 1)
    site.scan()
    assert [line.split(",")[0] for line in web.get("/issues/1/units.csv").text.splitlines()[1:]] == NAMES
    for name in removed:
        (site.folder / "up" / name).unlink()
    after_first_page(monkeypatch, issue_pages, site.scan)
    assert "INCOMPLETE: A scan changed stray_file:docs" in broken_download(web, "/issues/1/units.csv")
    assert "internal error" not in caplog.text


def test_superseding_a_plan_breaks_off_its_download(strays, serve, monkeypatch):
    site = strays(*NAMES)
    web = serve(site)

    people = iter(["Chi", "Dũng"])

    def make_plan():
        with site.store() as store:
            propose(store, "stray_file:docs", "quarantine", next(people), match=["*"])

    make_plan()
    monkeypatch.setattr(plan_pages, "_BATCH", 1)
    after_first_page(monkeypatch, plan_pages, make_plan)
    assert "INCOMPLETE: Plan 1 is now superseded" in broken_download(web, "/plans/1/units.csv")


def test_the_command_fails_when_a_scan_changes_the_list_that_it_prints(site):
    site.sql("CREATE TABLE bad AS SELECT 'a long name ' || generate_series(1, 21000) AS name")
    site.configure("check.bad.sql = 'SELECT name FROM bad'")
    site.scan()
    command = site.start("issues show sql_check:bad --format csv")
    command.stdout.readline()
    command.stdout.readline()  # the first page has been read, and fills the pipe
    site.sql("DELETE FROM bad")
    site.scan()
    assert "this list is incomplete" in command.communicate()[1]
    assert command.returncode == 2
