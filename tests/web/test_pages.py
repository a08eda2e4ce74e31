import csv
import html
import io
import re
import unicodedata
from datetime import datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.store.issues.history import today
from stocktake.web import sparkline
from tests.support.site import DOCS_CONFIG

ADOPTED = """
CREATE TABLE issues (
    id {id} PRIMARY KEY, title text, issue_type text, severity text, status text, source text, coalesce_key text,
    evidence_snapshot json, last_seen_at timestamptz);
INSERT INTO issues (title, issue_type, severity, status, source, coalesce_key, evidence_snapshot, last_seen_at) VALUES
    ('Đường dẫn 100%', 'thiếu_quan_hệ', 'HIGH', 'Open', 'older', 'stray_file:docs', '{{"bảng": "<i>"}}', now()),
    ('closed', 'gap', 'info', 'closed', 'older', 'a/b', '"\\ud800"', 'infinity'),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
"""


def rows_of(response):
    return list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_only_a_fresh_and_full_check_looks_green(site, serve):
    site.docs(["a"], ["a"])
    site.run("migrate")
    web = serve(site)

    def looks():
        return set(re.findall(r'data-is="(\w+)"', web.get("/").raise_for_status().text))

    assert looks() == {"unverified"}
    assert "Nothing has been scanned yet" in web.read("/issues")
    site.scan()
    assert looks() == {"verified"}
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '1 day'")
    assert looks() == {"stale"}
    (site.folder / "up").rename(site.folder / "unmounted")
    site.scan()
    assert looks() == {"unverified"}


def test_the_overview_shows_the_surfaces_own_figures(strays, serve):
    site = strays("stray.pdf")
    site.sql("UPDATE stocktake.definitions SET applies = true")  # as on a site with a catalog
    site.sql("UPDATE stocktake.registries SET counted = 1001, actual = NULL, orphan = 7, phantom = 5, species = 'tệp'")
    web = serve(site)
    words = web.read("/")
    assert "docs 1,001 – 7 5 –" in words
    assert "tệp 1 registry 1,001 – 7 PIVOT_MISSING 5 unconfirmed –" in words
    assert "Nobody has yet agreed on what counts as a phantom" in words
    web.sign_in()
    web.submit("/definitions/phantom/ratify")
    assert "Vận hành confirmed the definition of phantom" in web.read("/")
    assert "tệp 1 registry 1,001 – 7 5 –" in web.read("/")


def test_registries_are_pinned_filtered_and_paged(site, serve):
    site.docs(["a"], ["a", "b"], f"{DOCS_CONFIG}\nregistry.'tệp/1?'.table = 'docs'")
    site.scan()
    web = serve(site)

    def listed(**parameters):
        return re.findall(r'class="name" href="/registries/([^"]+)"', web.get("/", params=parameters).text)

    odd = "t%E1%BB%87p%2F1%3F"
    assert listed() == ["docs", odd]
    assert listed(status="counted") == listed(q="TỆP") == listed(per_page=1, page=2) == [odd]
    web.sign_in()
    assert "pinned" in web.read(web.submit(f"/registries/{odd}/pin", pinned="True").headers["location"])
    assert listed() == [odd, "docs"]


def test_the_history_has_each_days_last_figures_and_its_worst(strays, serve):
    site = strays("stray.pdf")
    noon = datetime.combine(today() - timedelta(2), time(12)).astimezone()
    hours = "SELECT 'docs', %s + age * interval '1h', 1, 1, 60 - age, 1 FROM generate_series(0, 2) age"
    site.sql(f"INSERT INTO stocktake.registry_history {hours}", [noon])
    web = serve(site)
    days = web.json("/api/registries/docs")["history"][-4:]
    assert [day["orphan"] for day in days] == [None, 58, None, 1]
    assert [day["worst"] for day in days] == [None, 61, None, 1]
    for path in ("/", "/registries/docs"):
        assert f"61 on {noon.day} {noon:%b}" in web.read(path)


@given(st.lists(st.none() | st.integers(-(2**63), 2**63), max_size=90))
def test_a_sparkline_has_a_point_in_its_box_for_each_reading(values):
    drawn = sparkline.draw(values)
    points = re.findall(r"[ML](\S+) ([-\d.]+)", drawn.line) if drawn else []
    assert len(points) == sum(value is not None for value in values)
    assert all(0 <= float(x) <= 100 and 0 <= float(y) <= 24 for x, y in points)


@pytest.mark.parametrize("id_type", ["serial", "uuid DEFAULT gen_random_uuid()", "text DEFAULT gen_random_uuid()"])
def test_other_sources_show_read_only(site, serve, id_type):
    site.sql(ADOPTED.format(id=id_type))
    site.docs(["a"], ["a", "b"], f"{DOCS_CONFIG}\nstore.issues = 'public.issues'")
    site.run("migrate")
    site.scan()
    web = serve(site)

    def titles(**parameters):
        return {issue["title"] for issue in web.json("/api/issues", **parameters)}

    assert titles(source="others") == {"Đường dẫn 100%", None}
    assert titles(type="(none)") == titles(source="(none)") == {None}
    assert titles(q="đường") == titles(q="%") == titles(severity="high") == {"Đường dẫn 100%"}
    assert titles(issue_type="thiếu_quan_hệ", source="others") == titles(q="đƯỜNG dẪn") == {"Đường dẫn 100%"}
    assert titles(q="thiếu_quan_hệ") == titles(q="missing relation") == {"Đường dẫn 100%"}
    assert titles(condition="stray_file") == {"Stray file"}
    assert titles(issue_type="absent") == titles(condition="phantom") == set()
    assert titles(status="resolved") == {"closed"}
    assert titles(q="files are stray") == titles(scope="docs") == {"Stray file"}
    everything = web.json("/api/issues", status="all")
    assert [issue["read_only"] for issue in everything] == [False, False, True, True, True]
    for size in (1, 2, 3, 5):
        pages = [web.get(f"/api/issues?status=all&per_page={size}&page={number}") for number in range(1, 7)]
        assert [issue for page in pages for issue in page.json()] == everything
        assert {page.headers["x-total-count"] for page in pages} == {"5"}
    assert not web.json("/api/issues/stray_file:docs")["read_only"]
    assert web.json("/api/issues/a/b")["title"] == "closed"
    assert "thiếu_quan_hệ (Missing relation)" in web.read("/issues")
    web.sign_in()
    for issue in everything[2:]:
        assert web.json(f"/api/references/issues/{issue['id']}")["id"] == issue["id"]
        assert "never changes it" in web.read(f"/issues/{issue['id']}")
        assert web.submit(f"/issues/{issue['id']}/archive", reason="mine now").status_code == 409
        refused = web.submit(f"/issues/{issue['id']}/plans", action="quarantine")
        assert (refused.status_code, "read-only" in refused.text) == (409, True)
    web.use_token("bot")
    assert web.post("/api/issues/a%2Fb/archive", json={"reason": "mine now"}).status_code == 409


def test_hostile_names_stay_text(strays, serve):
    web = serve(strays("<script>x<.png", "=1+1.csv", "a\x1b[2J\n\u202eb"))
    web.sign_in("<b>Vận hành</b>")
    web.submit("/issues/1/plans", action="quarantine", match="*")
    web.submit("/issues/1/archive", reason="<script>\x1b")
    for path in ("/issues/1", "/plans/1", "/events", '/issues?q=<script>"', "/issues/<script>%1b", "/?q=<script>"):
        response = web.get(path)
        assert not re.search("<script|<b>Vận hành|[\x1b\u202e]", response.text), path
        assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "&lt;script&gt;x&lt;.png" in web.read("/issues/1")
    expected = ["unit", "<script>x<.png", "'=1+1.csv", r"a\x1b[2J\n\u202eb"]
    for path in ("/issues/1/units.csv", "/plans/1/units.csv"):
        assert [row[0] for row in rows_of(web.get(path))] == expected


def test_unit_search_and_its_download_agree(strays, serve):
    decomposed = unicodedata.normalize("NFD", "Hồ sơ.pdf")
    web = serve(strays(decomposed, "IMG_1.jpg", "imgx1.jpg", "50%.png", "ĐƯỜNG.txt"))
    searches = {"hồ sơ": [decomposed], "img_": ["IMG_1.jpg"], "%": ["50%.png"], "đường": ["ĐƯỜNG.txt"], "\\": []}
    for wanted, units in searches.items():
        assert web.json("/api/issues/1/units", q=wanted)["units"] == units
        assert [row[0] for row in rows_of(web.get("/issues/1/units.csv", params={"q": wanted}))[1:]] == units
    second = web.read("/issues/1", q="jpg", per_page=1, page=2)
    assert "2 of 5 match" in second
    assert "2–2 of 2 Previous imgx1.jpg" in second


def test_paging_yields_every_unit_once(site, serve):
    long = "x" * 500  # these three sort alike
    units = ["", "07", "7", "10", "é", *(long + end for end in "abc")]
    site.sql("CREATE TABLE bad AS SELECT unnest(%s::text[]) AS name", [units])
    site.configure("check.bad.sql = 'SELECT name FROM bad'")
    site.scan()
    web = serve(site)
    pages = [web.json("/api/issues/1/units", per_page=1)]
    while pages[-1]["has_more"]:
        pages.append(web.json("/api/issues/1/units", per_page=1, after=pages[-1]["next"]))
    assert sorted(unit for page in pages for unit in page["units"]) == sorted(units)


def test_an_issue_offers_only_plans_that_can_be_made(site, serve):
    site.docs(["a", "absent"], ["a", "b"])
    site.scan()
    web = serve(site)
    web.sign_in()

    def offered(issue):
        return set(re.findall(r'name="action" value="(\w+)"', web.get(f"/issues/{issue}").text))

    assert offered("stray_file:docs") == {"quarantine"}
    assert "recount" not in offered("phantom:docs")
    refused = web.submit("/issues/phantom:docs/plans", action="recount")
    assert refused.status_code == 409
    assert "Restore the file" in refused.text
    assert 'href="/issues/phantom:docs"' in refused.text


def test_a_search_reaches_the_oldest_rows_of_a_long_table(site, serve):
    site.sql(ADOPTED.format(id="serial") + "INSERT INTO issues (title) SELECT 'row ' || generate_series(1, 5000)")
    site.configure("store.issues = 'public.issues'")
    site.run("migrate")
    web = serve(site)
    expected = [f"row {number}" for number in range(5000, 0, -1) if "4" in str(number)]
    pages = [web.get(f"/api/issues?q=row 4&per_page=500&page={number}") for number in range(1, 6)]
    assert [issue["title"] for page in pages for issue in page.json()] == expected
    assert {page.headers["x-total-count"] for page in pages} == {str(len(expected))}


def test_ghost_points_are_deleted_from_the_issue_page(site, serve):
    site.sql("""
        CREATE TABLE posts (id int PRIMARY KEY); INSERT INTO posts VALUES (1);
        CREATE TABLE embeddings (id serial PRIMARY KEY, post int); INSERT INTO embeddings (post) VALUES (1), (2)""")
    site.configure("registry.posts.mirror = { table = 'embeddings', key = 'post' }")
    site.scan()
    web = serve(site)
    web.sign_in()
    assert 'value="delete_points"' in web.get("/issues/ghost:posts").text
    first, second = (
        web.form("/issues/ghost:posts", "plans")(action="delete_points", match=glob).headers["location"]
        for glob in ("*", "2")
    )
    assert "A superseded plan keeps no list" in web.read(first)
    web.submit(f"{second}/approve")
    assert "Withdraw" in web.read(second)
    site.run("worker --drain")
    assert site.column("SELECT post FROM embeddings") == [1]


@pytest.mark.parametrize(("table", "condition"), [("docs", "sql_check"), ("absent", "unverifiable")])
def test_an_archived_issue_outside_the_registries_stays_flagged(site, serve, table, condition):
    site.docs(["a"], ["a"], f"{DOCS_CONFIG}\ncheck.odd.sql = 'SELECT id FROM {table}'")
    site.scan()
    web = serve(site)
    web.sign_in()
    web.submit(f"/issues/{condition}:odd/archive", reason="known")
    site.scan("docs")
    words = web.read("/")
    assert "Only archived issues remain" in words
    assert f'href="/issues/{condition}:odd"' in web.get("/").text
    assert "(archived)" in words
    status = web.json("/api/status")
    assert (status["ok"], status["archived"]) == (True, [{"code": "odd", "reason": condition}])


def test_links_reach_registries_and_issues_of_any_name(site, serve):
    codes = {".", "..", "~.", "a\nb", "a/units", "a/units.csv", "50%2F?#", "Mã 1"}
    site.sql("CREATE TABLE t (id int); CREATE TABLE catalog (code text, registry_collection text, record_count int)")
    site.sql("INSERT INTO catalog SELECT unnest(%s::text[]), 't', 5", [list(codes)])
    site.configure("catalog.table = 'catalog'")
    site.scan()
    web = serve(site)
    web.sign_in()
    links = {html.unescape(link) for link in re.findall(r'href="(/(?:registries|issues)/[^"]+)"', web.get("/").text)}
    pages = {link: web.json(f"/api{link}") for link in links}
    assert {page["code"] for page in pages.values() if "code" in page} == codes
    assert {page["entity_code"] for page in pages.values() if "entity_code" in page} == codes
    for link, page in pages.items():
        web.read(link)
        if "code" in page:
            assert web.submit(f"{link}/pin", pinned="True").status_code == 303
    assert set(site.column("SELECT code FROM stocktake.pins")) == codes


def test_flags_and_rejection_are_explained_in_plain_sight(planned, serve):
    web = serve(planned)
    web.sign_in()
    assert "1 file is stray" in web.read("/")
    assert "its units are not proposed again" in web.read("/plans/1")


def test_a_plan_that_waits_for_its_source_is_not_being_applied(planned, serve):
    web = serve(planned)
    web.sign_in()
    web.submit("/plans/1/approve")
    heartbeat = "INSERT INTO stocktake.procrastinate_workers DEFAULT VALUES"
    planned.sql(heartbeat)
    assert "This plan waits for a worker" in web.read("/plans/1")
    (planned.folder / "up").rename(planned.folder / "unmounted")
    planned.run("worker --drain")
    planned.sql(heartbeat)
    words = web.read("/plans/1")
    assert "waits until a scan can read its source" in words
    assert "A worker is applying" not in words
