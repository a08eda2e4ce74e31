"""What an operator is told can be believed, and what fails is what they asked to fail."""

import re
from datetime import datetime, time, timedelta

import pytest

from stocktake.core.errors import Unreachable
from stocktake.detect.report import exit_code
from stocktake.store.issues.history import today
from tests.support.site import DOCS_CONFIG


def failing(web, **parameters):
    response = web.get("/health", params=parameters)
    assert response.status_code == (503 if response.json()["failing"] else 200)
    return [check["code"] for check in response.json()["failing"]]


def lose_the_database(site):
    """Scans go on, and record that they cannot read it."""
    site.env = {"STOCKTAKE_STORE_URL": site.url, "STOCKTAKE_DATABASE_URL": site.cluster.url("absent")}
    with pytest.raises(Unreachable):
        site.scan()


def test_a_stray_is_passed_over_and_a_loss_is_not(site, serve):
    site.docs(["a", "b"], ["a", "b", "stray"], f"{DOCS_CONFIG}\nregistry.all.children = ['docs']")
    assert "stray" in site.run("scan --fail-on high").stdout
    assert exit_code(site.check(), "warning") == 1
    web = serve(site)
    assert (failing(web), failing(web, fail_on="warning")) == (["all", "docs"], ["docs"])
    assert failing(web, fail_on="high") == []
    (site.folder / "up/b").unlink()
    assert exit_code(site.scan(), "critical") == 1
    assert failing(web, fail_on="critical") == ["docs"]
    assert "'critical'" in web.get("/health?fail_on=grave").json()["detail"]


def test_what_could_not_be_checked_fails_at_any_severity(strays, serve):
    site = strays("stray.pdf")
    web = serve(site)
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '1 day'")
    assert failing(web, fail_on="critical") == ["docs"]
    (site.folder / "up").rename(site.folder / "unmounted")
    assert exit_code(site.scan(), "critical") == 3
    assert failing(web, fail_on="critical") == ["docs"]


def test_a_table_that_is_only_counted_is_not_called_verified(site, serve):
    site.docs(["a"], ["a"], f"{DOCS_CONFIG}\nregistry.tags.table = 'docs'")
    assert "2 registries: 1 only counted, 1 verified." in site.run("scan").stdout
    web = serve(site)
    assert web.json("/api/status")["verdict"]["headline"] == "No mismatch in what was checked"
    assert "Verified 1 Counted 1" in web.read("/")


def test_without_a_catalog_files_are_missing_damaged_or_stray(site, serve):
    site.sql("CREATE TABLE docs AS SELECT id, id || '.pdf' path, md5('12345') md5 FROM generate_series(1, 4) id")
    for name, content in {"1.pdf": "12345", "2.pdf": "54321", "old.pdf": "1234567"}.items():
        site.write(f"up/{name}", content)
    site.configure("registry.docs.files = { root = 'up', column = 'path', checksum = 'md5' }")
    report = site.run("scan", 1).stdout
    web = serve(site)
    assert re.search(r"Rows Files Missing Damaged Stray .* docs 4 3 17 bytes 2 1 5 bytes 1 7 bytes", web.read("/"))
    pages = map(web.read, ("/", "/registries/docs", "/issues", "/issues/stray_file:docs", "/issues/phantom:docs"))
    for shown in (report, site.run("status").stdout, site.run("issues show phantom:docs").stdout, *pages):
        assert not re.search(r"(?i)orphan|\bgap\b|\bphantom(?!:docs)", shown), shown


def test_the_overview_says_where_a_roots_files_are(site, serve):
    site.sql("CREATE TABLE notices AS SELECT 'see sent.pdf' AS message")
    config = "registry.docs.files = { root = 'up', column = 'path', ignore = ['*.log'] }"
    site.docs(["a.pdf"], ["a.pdf", "sent.pdf", "x.log", "old.pdf"], config)
    report = site.run("scan", 1).stdout
    web = serve(site)
    assert "In use Kept by a mention Abandoned Unexplained Ignored Quarantined" in web.read("/")
    [root] = web.json("/api/status")["roots"]
    assert [root[name]["count"] for name in ("in_use", "mentioned", "unexplained", "ignored")] == [1, 1, 1, 1]
    others = (site.run(f"check --format {form}", 1).stdout for form in ("sarif", "junit"))
    for shown in (report, web.read("/"), web.read("/registries/docs"), site.run("status").stdout, *others):
        assert "notices.message, 1 file (11 bytes)" in shown
        assert "mentions.skip" in shown


def test_advice_on_a_page_is_a_link_and_not_a_command(strays, serve, cleanup):
    web = serve(strays("stray.pdf"))
    assert 'href="/issues/stray_file:docs#plans">Choose what can go' in web.get("/").text
    plan = cleanup.propose("stray_file:docs", "quarantine", "*.pdf")
    for path in ("/", "/registries/docs", "/issues/1"):
        assert f'href="/plans/{plan}"' in web.get(path).text
        assert "plans propose" not in web.read(path).partition("Groups")[0]


def test_nobody_is_told_to_start_a_worker_while_the_database_is_down(strays, serve):
    site = strays()
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '1 day'")
    lose_the_database(site)
    web = serve(site)
    for shown in (web.read("/"), web.read("/registries/docs"), site.run("status").stdout):
        assert "could not be checked" in shown
        assert "stocktake worker" not in shown
    site.sql("UPDATE stocktake.scans SET finished_at = now() - interval '1 day'")
    assert "Start stocktake worker" in web.read("/")


@pytest.mark.parametrize("outage", ["volume", "database"])
def test_an_archived_mismatch_stays_on_the_overview_during_an_outage(strays, serve, outage):
    site = strays("stray.pdf")
    site.run("issues archive stray_file:docs --reason known")
    if outage == "database":
        lose_the_database(site)
    else:
        (site.folder / "up").rename(site.folder / "unmounted")
        site.scan()
    assert "Archived: 1 file is stray (docs)." in serve(site).read("/")


def test_a_day_that_was_not_checked_in_full_is_no_zero(strays, serve):
    site = strays()
    noon = datetime.combine(today() - timedelta(2), time(12)).astimezone()
    site.sql("INSERT INTO stocktake.registry_history VALUES ('docs', %s, 1, 1, 0, 0, NULL)", [noon])
    web = serve(site)
    assert [day["worst"] for day in web.json("/api/registries/docs")["history"][-3:]] == [None, None, 0]
    words = web.read("/registries/docs")
    assert "Nothing was wrong on the 1 day that a scan could check in full. 13 of these 14 days had no" in words


def test_the_pages_wait_for_the_first_scan(site, serve):
    site.docs(["a"], ["a"], f"{DOCS_CONFIG}\nsite.name = 'Example shop'")
    web = serve(site)
    assert "Waiting for the first scan" in web.get("/").text
    assert failing(web) == ["(store)"]
    site.scan()
    assert "Stocktake Example shop" in web.read("/")
    assert failing(web) == []


def test_a_file_that_two_registries_share_counts_once_in_the_total(site, serve):
    rule = "files = { root = 'up', column = 'path', nonempty = true, ignore = ['*.log'] }"
    site.docs(["a", "b"], ["a", "b", "x.log"], f"[registry.docs]\n{rule}\n[registry.copies]\n{rule}")
    site.sql("CREATE TABLE copies AS SELECT * FROM docs")
    site.scan()
    words = serve(site).read("/")
    assert "Checked 2 of 3 files." in words
    assert "All 2 registries 4 2 8 bytes" in words


def test_a_registrys_page_has_one_count_of_its_files(site, serve):
    config = "registry.docs.files = { root = 'up', column = 'path', derived = '(?P<stem>.+)-small' }"
    site.docs(["a.jpg"], ["a.jpg", "a-small.jpg"], config)
    site.scan()
    words = serve(site).read("/registries/docs")
    assert all(part in words for part in ("Files 2 ", "up 2 files", "Checked 2 files."))


def test_rules_that_would_notice_no_loss_claim_no_file_that_is_gone(site, serve):
    thumbs = "registry.thumbs.files = { root = 'up', owns = ['{path}.png'] }"
    site.docs(["a", "b"], ["a", "b", "a.png"], f"{DOCS_CONFIG}\n{thumbs}")
    site.sql("CREATE TABLE thumbs AS SELECT * FROM docs")
    site.scan()
    assert "thumbs 2 1 not checked not checked 0" in serve(site).read("/")


def test_the_checksums_of_each_registry_of_a_root_are_its_part_of_the_share(site, serve):
    rules = ""
    for name in ("docs", "scans"):
        site.sql(f"CREATE TABLE {name} AS SELECT 1 id, '{name}' path, md5('12345') md5")
        site.write(f"up/{name}", "12345")
        rules += f"registry.{name}.files = {{ root = 'up', column = 'path', checksum = 'md5' }}\n"
    site.configure(rules)
    site.scan()
    web = serve(site)
    for name in ("docs", "scans"):
        assert f'content_verified_ratio{{model="B",registry="{name}"}} 0.5' in web.get("/metrics").text
        assert "no checksum" not in web.read(f"/registries/{name}")


def test_an_outage_advises_no_archiving_and_still_counts_rows(strays):
    site = strays("stray.pdf")
    (site.folder / "up").rename(site.folder / "unmounted")
    report = site.run("scan", 3).stdout
    assert "not checked again: stray_file:docs.\nCounted 1 row." in report


def test_a_scan_of_a_part_gives_no_share_of_the_whole(site):
    site.sql("CREATE TABLE docs AS SELECT 1 id, 'a' path, md5('up/a') md5; CREATE TABLE films AS SELECT 1 id, 'b' path")
    site.files("up/a", "films/b")
    docs = "registry.docs.files = { root = 'up', column = 'path', checksum = 'md5' }"
    site.configure(f"{docs}\nregistry.films.files = {{ root = 'films', column = 'path' }}")
    for shown in (site.run("scan --only docs").stdout, site.run("status").stdout):
        assert "Content: 1 file (4 bytes) read and compared" in shown
        assert "%" not in shown


def test_two_tables_with_the_same_checksums_do_not_add_up_to_everything(site):
    site.docs(["a", "b"], ["a", "b"])
    site.sql("ALTER TABLE docs ADD md5 text; UPDATE docs SET md5 = md5('up/a') WHERE path = 'a'")
    site.sql("CREATE TABLE versions AS SELECT * FROM docs")
    rule = "files = { root = 'up', column = 'path', checksum = 'md5' }"
    site.configure(f"registry.docs.{rule}\nregistry.versions.{rule}")
    assert "50% of the bytes (1 of 2 files)" in site.run("scan").stdout
