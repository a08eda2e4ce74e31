import json
from xml.etree import ElementTree

import pytest

from stocktake.cli import ci_formats

CONFIG = """hardcode.paths = ['web']
[registry.docs]
[check.fine]
sql = "SELECT 1 WHERE false"
[check.odd]
sql = "SELECT '<a> & [b](c) {0} ]]>' || chr(1) || chr(65535) || 'é'"
"""
BROKEN = "[check.broken]\nsql = 'SELECT nothing'"


@pytest.fixture
def project(site):
    site.sql("CREATE TABLE docs (id int PRIMARY KEY)")
    site.write("web/a b#.js", "\nrow.record_count = 309\nrow.actual_count = 163")
    site.configure(CONFIG)
    return site


def place(result):
    [location] = result["locations"]
    return location["physicalLocation"]["artifactLocation"]["uri"], location["physicalLocation"]["region"]["startLine"]


@pytest.mark.parametrize("command", ["check", "scan"])
def test_sarif_has_a_located_result_for_each_line_and_each_other_finding(project, command):
    log = json.loads(project.run(f"{command} --format sarif", 1).stdout)
    [run] = log["runs"]
    assert log["version"] == "2.1.0"
    assert [(result["ruleId"], *place(result)) for result in run["results"]] == [
        ("sql_check", "stocktake.toml", 5),
        ("hardcode", "web/a%20b%23.js", 2),
        ("hardcode", "web/a%20b%23.js", 3),
    ]
    assert all(run["tool"]["driver"]["rules"][one["ruleIndex"]]["id"] == one["ruleId"] for one in run["results"])
    assert r"\[b\](c) {{0}}" in run["results"][0]["message"]["text"]
    assert "record_count is given the literal 309" in run["results"][1]["message"]["text"]
    assert run["invocations"][0]["executionSuccessful"]


def test_sarif_paths_start_at_the_repositorys_root(project):
    project.files(".git/HEAD")
    project.write("ops/checks.toml", "hardcode.paths = ['../web']\ncheck.one.sql = 'SELECT 1'")
    [run] = json.loads(project.run("check -c ops/checks.toml --format sarif", 1).stdout)["runs"]
    assert [place(result) for result in run["results"][:2]] == [("ops/checks.toml", 2), ("web/a%20b%23.js", 2)]


def test_sarif_brings_a_fingerprint_only_where_github_works_out_none(project):
    project.sql("CREATE TABLE one (id int); CREATE TABLE two (id int)")
    project.configure(f"{CONFIG}[coverage]")
    [run] = ci_formats.sarif_log(project.check(), project.folder / "stocktake.toml")["runs"]
    whole_file = [result for result in run["results"] if result["ruleId"] == "unregistered"]
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in whole_file}) == 2
    for result in run["results"]:
        assert ("partialFingerprints" in result) != ("region" in result["locations"][0]["physicalLocation"])


def test_sarif_says_when_a_run_is_incomplete_or_cut(project, monkeypatch):
    monkeypatch.setattr(ci_formats, "MOST_RESULTS", 3)
    project.configure(CONFIG + BROKEN)
    [run] = ci_formats.sarif_log(project.check(), project.folder / "stocktake.toml")["runs"]
    [invocation] = run["invocations"]
    assert [result["level"] for result in run["results"]] == ["error", "warning", "warning"]
    assert invocation["executionSuccessful"], "GitHub would reject the whole upload"
    assert invocation["properties"] == {"complete": False}
    assert [note["level"] for note in invocation["toolExecutionNotifications"]] == ["error", "warning"]


@pytest.mark.parametrize("command", ["check", "scan"])
def test_junit_has_passes_failures_and_errors(project, command):
    project.configure(f"{CONFIG}{BROKEN}\n[coverage]")
    suites = ElementTree.fromstring(project.run(f"{command} --format junit", 3).stdout.encode())
    outcomes = {case.get("name"): [problem.tag for problem in case] for case in suites.iter("testcase")}
    assert {name: tags for name, tags in outcomes.items() if tags} == {
        "unverifiable:broken": ["error"],
        "sql_check:odd": ["failure"],
        "hardcode:web": ["failure"],
    }
    assert {"sql_check:fine", "unverifiable:docs", "unregistered:public.*"} <= outcomes.keys()
    assert "sql_check:broken" not in outcomes
    assert [suites[0].get(name) for name in ("tests", "failures", "errors")] == [str(len(outcomes)), "2", "1"]
    assert r"<a> & [b](c) {0} ]]>\x01\uffffé" in suites.find(".//failure[@type='sql_check']").text
