"""The pages, the API and the commands say what is wrong, how much, and what is not known."""

import html
import re

import pytest
from psycopg.sql import SQL

from stocktake.store.issues import search
from stocktake.store.issues.search import Criteria, search_issues
from stocktake.store.session import Transaction
from tests.support.site import DOCS_CONFIG

PAGES = ("/", "/registries/docs", "/issues", "/issues/1", "/plans", "/events")
POSTS = """
CREATE TABLE posts AS SELECT id, id > 400 AS published FROM generate_series(1, 900) id;
ALTER TABLE posts ADD PRIMARY KEY (id);
CREATE TABLE chunks AS SELECT id, id AS post FROM posts; ALTER TABLE chunks ADD PRIMARY KEY (id)"""
MIRROR = "\nregistry.posts.mirror = { table = 'chunks', key = 'post', where = 'published' }"


def photos(site, config=DOCS_CONFIG):
    """100 rows, of which the first 33 lack their file."""
    names = [f"photo-{number}.jpg" for number in range(1, 101)]
    site.docs(names, names[33:], config)


def test_the_verdict_says_what_and_how_many_everywhere(site, serve):
    site.sql(POSTS)
    photos(site, DOCS_CONFIG + MIRROR)
    sentence = "33 files are missing (docs), and 400 deleted or withdrawn rows are still indexed (posts)."
    assert sentence in site.run("scan", 1).stdout
    web = serve(site)
    assert sentence in web.read("/")
    assert sentence in site.run("status").stdout
    assert web.json("/api/status")["verdict"] == site.json("status")["verdict"]
    assert [flag["count"] for row in web.json("/api/registries") for flag in row["flags"]] == [33, 400]


def test_a_site_with_only_a_check_has_one_verdict(site, serve):
    site.configure("check.fine.sql = 'SELECT 1 WHERE false'")
    site.scan()
    verdict = serve(site).json("/api/status")["verdict"]
    assert verdict["status"] == "verified"
    assert verdict["headline"] in site.run("status").stdout


def test_a_clean_result_says_what_was_checked(site, serve):
    site.docs(["a", "b"], ["a", "b"], "[registry.docs]")
    counted = site.run("scan").stdout
    web = serve(site)
    for shown in (counted, site.run("status").stdout, web.read("/")):
        assert "No file was checked." in shown
        assert "Everything is verified" not in shown
    site.configure(DOCS_CONFIG)
    for shown in (site.run("scan").stdout, web.read("/"), web.read("/registries/docs")):
        assert "Checked 2 files." in shown


def test_every_unit_is_shown_searched_and_exported_with_its_detail(site, serve):
    photos(site)
    site.scan()
    web = serve(site)
    assert len(re.findall(r"photo-\d+\.jpg", web.read("/issues/phantom:docs"))) == 33
    found = web.json("/api/issues/phantom:docs/units", q="photo-27")
    assert (found["units"], found["total"]) == (["27"], 1)
    assert "photo-27.jpg" in found["unit_details"]["27"]
    assert web.get("/issues/phantom:docs/units.csv?q=photo-27").text.count("photo-") == 1
    assert "Show the units that match" in web.read("/issues", q="photo-27")
    assert site.json("issues show phantom:docs --search photo-27")["unit_details"] == found["unit_details"]


@pytest.mark.parametrize("few", [2, 1000])
def test_a_search_is_counted_and_paged_however_many_match(strays, serve, monkeypatch, few):
    monkeypatch.setattr(search, "_FEW", few)
    wanted = [f"{number}.tmp" for number in range(7)]
    web = serve(strays(*wanted, "other.pdf"))
    pages = [web.json("/api/issues/1/units", q="tmp", per_page=3)]
    while pages[-1]["has_more"]:
        pages.append(web.json("/api/issues/1/units", q="tmp", per_page=3, after=pages[-1]["next"]))
    assert [unit for page in pages for unit in page["units"]] == wanted
    assert {page["total"] for page in pages} == {7}
    assert "4–6 of 7 Previous Next 3.tmp" in web.read("/issues/1", q="tmp", per_page=3, page=2)


def test_issue_search_finds_a_registrys_name_and_words_in_any_order(site, serve):
    site.docs(["a"], ["a", "b"], f"{DOCS_CONFIG}\nregistry.docs.name = 'Hợp đồng'")
    site.scan()
    web = serve(site)
    for wanted in ("hợp đồng", "đồng hợp", "file stray", "docs row"):
        assert len(web.json("/api/issues", q=wanted)) == 1, wanted
    assert web.json("/api/issues", q="hợp nothing") == []


def test_issue_search_never_reads_one_table_for_each_row_of_another(site, monkeypatch):
    """Without statistics, as after a first scan, the planner takes 5,000 issues for one."""
    site.sql("CREATE TABLE t (id int); CREATE TABLE catalog (code text, source_location text, record_count int)")
    site.configure("catalog.table = 'catalog'")
    site.sql("INSERT INTO catalog VALUES ('R', 't', 1)")
    site.scan()
    site.sql("""
        SET search_path = stocktake;
        ALTER TABLE findings SET (autovacuum_enabled = false);
        ALTER TABLE system_issues SET (autovacuum_enabled = false);
        INSERT INTO findings (coalesce_key, issue_key, condition, entity_type, scope, is_mismatch, urgency, holds,
                              rechecked, summary, next_action, evidence, unit_count, units_kept, digest)
        SELECT 'drift:' || n, 'drift:' || n, 'drift', 'registry', n, true, 1, true, true,
               'Bản ghi ' || n, '', '{}', 1, 0, ''
        FROM generate_series(1, 5000) n;
        INSERT INTO system_issues (title, status, severity, source, coalesce_key)
        SELECT summary, 'open', 'warning', 'registries-pivot-count-integrity', issue_key FROM findings WHERE id > 1""")
    query_plans, value = [], Transaction.value

    def explained(transaction, query, parameters, **fragments):
        query_plans.extend(transaction.column(SQL(f"EXPLAIN {query.as_string()}"), parameters, **fragments))
        return value(transaction, query, parameters, **fragments)

    with site.store() as store, store.transaction() as transaction:
        monkeypatch.setattr(Transaction, "value", explained)
        for words, total in (("bản ghi", 5000), ("4999", 1), ("", 5000)):
            assert search_issues(transaction, Criteria(words, "open", condition="drift"), 50).total == total
    assert query_plans
    assert not any("Nested Loop" in line for line in query_plans)


def test_failing_rows_come_first_whatever_their_parents(site, serve):
    tables = "".join(f"registry.{code}.table = 'docs'\n" for code in ("a1", "a2", "b1"))
    rollups = "registry.a.children = ['a1', 'a2', 'docs']\nregistry.b.children = ['b1', 'gone']\n"
    site.docs(["a"], ["a", "b"], f"{DOCS_CONFIG}\n{tables}{rollups}registry.gone.table = 'gone'")
    site.scan()
    first_page = serve(site).get("/?per_page=4").text
    assert re.findall(r'class="name" href="/registries/(\w+)"', first_page) == ["a", "docs", "b", "gone"]


def test_no_page_looks_fine_once_scans_have_stopped(strays, serve):
    site = strays("stray.pdf")
    (site.folder / "up/stray.pdf").unlink()
    site.scan()
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '3 days'")
    web = serve(site)
    commands = [site.run(words).stdout for words in ("status", "issues list", "issues show 1")]
    for shown in [*map(web.read, PAGES), *commands, *web.json("/api/status")["blind_spots"]]:
        assert "Scans of docs stopped 3 days ago" in shown
        assert "No open issues" not in shown
    assert web.get("/api/issues").headers["x-blind-spots"] == "1"


def test_an_outage_is_named_where_it_shows(strays, serve):
    site = strays("stray.pdf")
    (site.folder / "up/stray.pdf").unlink()
    site.scan()
    web = serve(site)
    assert "not known" not in web.read("/issues/1")
    (site.folder / "up").rename(site.folder / "unmounted")
    site.scan()
    for path in PAGES:
        assert "docs could not be checked:" in web.read(path), path
    assert "Whether that is still so is not known" in web.read("/issues/1")
    for path in ("/issues/1", "/issues?status=all", "/registries/docs"):
        assert 'data-is="resolved"' not in web.get(path).text


def test_a_scan_of_a_part_does_not_pass_for_a_scan_of_all(site, serve):
    site.docs(["a"], ["a"], f"{DOCS_CONFIG}\nregistry.other.table = 'docs'")
    site.scan()
    web = serve(site)
    assert "The last scan finished" in web.read("/issues")
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '20 min'")
    site.scan("other")
    for shown in (web.read("/"), web.read("/issues"), site.run("status").stdout):
        assert re.search(r"The oldest result is 20 minutes old. The last scan, .*, covered only a part", shown)


def test_a_finding_that_could_not_be_filed_is_shown_and_fails_the_watchdog(site, serve):
    site.sql("""
        CREATE TABLE issues (id serial PRIMARY KEY, title text, status text, source text, coalesce_key text UNIQUE);
        INSERT INTO issues (title, status, source, coalesce_key) VALUES ('old', 'closed', 'other', 'sql_check:odd')""")
    site.configure("store.issues = 'public.issues'\ncheck.odd.sql = 'SELECT 1'")
    site.run("migrate")
    site.scan()
    web = serve(site)
    for path in ("/", "/issues"):
        assert "sql_check:odd could not be filed" in web.read(path)
    assert {"code": "(issues)", "reason": "could not be filed: sql_check:odd"} in web.get("/health").json()["failing"]


def test_a_trend_shows_a_fault_that_was_mended_within_the_hour(site, serve):
    site.sql(POSTS)
    site.configure(f"registry.all.children = ['posts']{MIRROR}")
    site.scan()
    site.sql("UPDATE posts SET published = true")
    site.scan()
    web = serve(site)
    for code in ("posts", "all"):
        assert max(day["worst"] or 0 for day in web.json(f"/api/registries/{code}")["history"]) == 400
    assert "The worst was 400 on" in web.read("/registries/posts")


def test_a_timeline_folds_changes_and_loses_no_milestone(strays, serve):
    site = strays("0.tmp")
    site.sql("""
        INSERT INTO stocktake.events (event_type, ref_table, ref_id, finding_id, unit_count)
        SELECT 'count_integrity.changed', 'system_issues', '1', 1, 1 + n % 7 FROM generate_series(1, 42) n""")
    (site.folder / "up/0.tmp").unlink()
    site.scan()
    site.files("up/1.tmp")
    site.scan()
    web = serve(site)
    titles = r"Reopened|Resolved|Units changed 42 times|Opened"
    for shown in (web.read("/issues/1").partition("Timeline")[2], site.run("issues show 1").stdout):
        assert re.findall(titles, shown) == titles.split("|")
        assert "1 unit, at most 7" in shown
    site.sql("""
        INSERT INTO stocktake.events (event_type, ref_table, ref_id, finding_id)
        SELECT 'issue_resolved', 'system_issues', '1', 1 FROM generate_series(1, 40)""")
    assert "Show 14 more Opened" in web.read("/issues/1")
    assert "Units changed 42 times" in web.read("/issues/1", timeline="all")


def test_a_named_mirrors_finding_flags_its_registry(site, serve):
    site.sql(f"{POSTS}; CREATE TABLE entries AS TABLE chunks")
    site.configure("""registry.posts.mirror = [
        { name = 'vectors', table = 'chunks', key = 'post', where = 'published' },
        { name = 'search', table = 'entries', key = 'post' }]""")
    site.scan()
    web = serve(site)
    [posts] = web.json("/api/registries")
    assert (posts["verification_status"], posts["warning_flags"]) == ("failed", ["ghost"])
    assert [check["code"] for check in web.get("/health").json()["failing"]] == ["posts"]
    assert 'href="/issues/ghost:posts.vectors"' in web.get("/").text
    assert "ghost:posts.vectors" in web.read("/registries/posts")


def test_the_share_of_content_that_was_read_shows_everywhere(site, serve):
    site.sql("CREATE TABLE docs AS SELECT id, id || '.pdf' path, md5('12345') md5 FROM generate_series(1, 4) id")
    for number in range(1, 5):
        site.write(f"up/{number}.pdf", "12345")
    site.configure("registry.docs.files = { root = 'up', column = 'path', checksum = 'md5' }\nverify.budget = '5B'")
    site.scan()
    web = serve(site)
    assert "Content: 1 file (5 bytes) read and compared" in web.read("/registries/docs")
    for shown in (web.read("/"), site.run("status").stdout):
        assert "25% of the bytes (1 of 4 files)" in shown
        assert "The oldest reading is" in shown
        assert "Everything is verified" not in shown
    assert 'stocktake_registry_content_verified_ratio{model="B",registry="docs"} 0.25' in web.get("/metrics").text
    assert "stocktake_registry_oldest_reading_age_seconds{" in web.get("/metrics").text
    assert "100% of the bytes" in site.run("scan --deep").stdout
    assert web.json("/api/status")["content"]["share"] == 1


def test_the_status_shows_each_registrys_pace_and_cost(site, serve):
    site.docs(["a"], ["a"], f"{DOCS_CONFIG}\nscan.every = '90m'")
    site.scan()
    site.sql("UPDATE stocktake.registries SET cost = '2.5s'")
    assert re.search(r"docs .* verified +90 min +2.5 s", site.run("status").stdout)
    web = serve(site)
    assert "Pace every 90 min A scan takes 2.5 s" in web.read("/registries/docs")
    assert [(row["every"], row["cost"]) for row in web.json("/api/registries")] == [(5400, 2.5)]


def test_the_rule_for_an_unwatched_column_can_be_copied(site, serve):
    site.docs(["a.pdf"], ["a.pdf", "logo.png"], f"{DOCS_CONFIG}\n[coverage]")
    site.sql("ALTER TABLE docs ADD logo text DEFAULT 'logo.png'")
    [finding] = site.json("scan", 1)["findings"]
    lines = finding["evidence"]["toml"].splitlines()
    for shown in (site.run("check", 1).stdout, site.run("issues show 1").stdout):
        assert "".join(f"    {line}\n" for line in lines) in shown
    block = re.search(r'<pre class="copy">(.*?)</pre>', serve(site).get("/issues/1").text, re.S)[1]
    assert html.unescape(block).splitlines() == lines


@pytest.mark.parametrize("statement", ["UPDATE {} SET status = 'resolved'", "UPDATE {} SET coalesce_key = 'gone'"])
def test_an_issue_that_the_site_takes_off_the_list_does_not_look_mended(strays, serve, statement):
    site = strays("0.tmp")
    site.sql(statement.format("stocktake.system_issues"))
    web = serve(site)
    for shown in (web.read("/issues"), site.run("issues list").stdout):
        assert "No open issues" not in shown
        assert "Another program has closed or deleted stray_file:docs" in shown
    assert 'data-is="resolved"' not in web.get("/issues/1").text
    site.scan()
    assert "Another program" not in web.read("/issues")


def test_only_custom_checks_that_have_run_count_as_checked(site):
    site.configure("check.first.sql = 'SELECT 1 WHERE false'")
    site.scan()
    site.configure("check.first.sql = 'SELECT 1 WHERE false'\ncheck.second.sql = 'SELECT 1 WHERE false'")
    assert "1 custom check." in site.run("status").stdout


def test_issue_search_finds_a_registry_with_a_unit_a_type_and_a_phrase(site, serve):
    photos(site)
    site.scan()
    web = serve(site)
    shown_type = re.search(r"Type (.*?) First seen", web.read("/issues/1"))[1]
    for wanted in ("docs photo-27", shown_type, '"files are missing"', 'missing "photo-27.jpg"'):
        assert len(web.json("/api/issues", q=wanted)) == 1, wanted
    for wanted in ("docs photo-99", "photo-27 photo-28", '"missing are files"'):
        assert web.json("/api/issues", q=wanted) == [], wanted
