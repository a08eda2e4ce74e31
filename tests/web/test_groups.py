"""Strays come in groups, and a person chooses which to take."""

import html
import re
import shlex

from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.units import file_unit
from stocktake.detect.files.ignored import compile_globs
from stocktake.web.addresses import exact_glob, packed, unpacked
from tests.support.pages import words_of
from tests.support.site import DOCS_CONFIG

INVOICES = [f"invoices/{number}.pdf" for number in range(100, 108)]
DRAFTS = ["drafts/1.txt", "drafts/2.txt", "drafts/3.txt"]


def test_each_group_has_its_command_and_its_ignore_line(strays, serve):
    site = strays(*INVOICES, *DRAFTS)
    web = serve(site)
    [invoices, _] = web.json("/api/issues/stray_file:docs")["groups"]
    assert (invoices["count"], invoices["unexplained"], invoices["rows_refer"]) == (8, 8, False)
    page = html.unescape(web.read("/issues/1"))
    for shown in (site.run("check", 1).stdout, site.run("issues show 1").stdout, page):
        for part in ("glob", "command", "ignore"):
            assert invoices[part] in shown
        assert "'**'" not in shown
        assert "--allow-large" not in shown
    site.run(shlex.join(shlex.split(invoices["command"])[1:]))
    assert [unit["unit"] for unit in web.json("/api/plans/1/units")] == INVOICES


def test_a_program_names_a_group_with_match(strays, serve):
    web = serve(strays(*INVOICES, *DRAFTS))
    web.use_token()
    assert web.post("/api/issues/1/plans", json={"action": "quarantine"}).status_code == 409
    assert web.post("/api/issues/1/plans", json={"action": "quarantine", "match": ["*.gif"]}).status_code == 409
    plan = web.post("/api/issues/1/plans", json={"action": "quarantine", "match": ["drafts/*"]}).json()
    assert (plan["count"], plan["left_out"], plan["match"]) == (3, 8, ["drafts/*"])


def test_a_plan_of_nothing_is_refused_and_a_partial_one_says_what_it_leaves_out(strays, serve):
    web = serve(strays(*INVOICES, *DRAFTS))
    web.sign_in()
    make_plan = web.form("/issues/1", "plans")
    assert "Nothing was ticked" in words_of(make_plan(action="quarantine"))
    plan = make_plan(action="quarantine", match="invoices/*").headers["location"]
    assert "What it leaves out 3 Download these drafts/1.txt it does not match" in web.read(plan)
    assert "It replaces plan 1" in web.read("/issues/1")


def test_what_a_row_gave_up_needs_no_ticking(site, serve):
    site.docs(["a", "b"], ["a", "b", "c"], "registry.docs.files = { root = 'up', column = 'path', grace = '0' }")
    site.scan()
    web = serve(site)
    web.sign_in()
    assert "what is abandoned" not in web.read("/issues/1")
    site.sql("DELETE FROM docs WHERE path = 'b'")
    site.scan()
    assert "Make a plan of what is abandoned" in web.read("/issues/1")
    plan = web.form("/issues/1", "plans")(action="quarantine").headers["location"]
    assert [unit["unit"] for unit in web.json(f"/api{plan}/units")] == ["b"]


def test_an_older_page_replaces_no_other_persons_plan(strays, serve):
    site = strays(*INVOICES, *DRAFTS)
    chi, dung = serve(site), serve(site)
    chi.sign_in("Chi")
    dung.sign_in("Dũng")
    first, second = (web.form("/issues/1", "plans") for web in (chi, dung))
    double_click = [first(action="quarantine", match="drafts/*").headers["location"] for _ in range(2)]
    assert double_click == ["/plans/1", "/plans/1"]
    refused = second(action="quarantine", match="invoices/*")
    assert (refused.status_code, bool(re.search("Chi .*plan 1", words_of(refused)))) == (409, True)
    assert dung.form("/issues/1", "plans")(action="quarantine", match="invoices/*").headers["location"] == "/plans/2"


NAMES = st.text("ab*?[]\\!# %\n\udce9é", min_size=1, max_size=4)


@given(NAMES, st.lists(NAMES, max_size=5))
def test_a_ticked_unit_names_itself_alone(name, others):
    spec = compile_globs([unpacked(packed(exact_glob(file_unit(name))))])
    assert set(filter(spec.match_file, [name, f"folder/{name}", *others])) == {name}


def test_the_rows_of_missing_files_are_removed_from_the_page_and_their_values_stay_on_the_server(site, serve, cleanup):
    remove = "registry.docs.remove = 'DELETE FROM docs WHERE id = %(unit)s::int'"
    site.docs(["a", "b", "c"], ["a"], f"{DOCS_CONFIG}\n{remove}")
    site.sql("ALTER TABLE docs ADD pin bigint DEFAULT 918273645500")
    site.scan()
    web = serve(site)
    web.sign_in()
    words = web.read("/issues/phantom:docs")
    assert ("Make a plan: remove the rows" in words, "abandoned" in words) == (True, False)
    plan = web.form("/issues/phantom:docs", "plans")(action="remove_rows", match="/3").headers["location"]
    web.submit(f"{plan}/approve", allow_large="true")
    cleanup.drain()
    assert site.column("SELECT id FROM docs ORDER BY id") == [1, 2]
    for path in (plan, f"{plan}/units.csv", f"/api{plan}", f"/api{plan}/units"):
        assert "918273645500" not in web.get(path).raise_for_status().text
    assert site.json("plans show 1")["units"][0]["row"]["pin"] == "918273645500"
