import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families


def samples(web):
    families = text_string_to_metric_families(web.get("/metrics").raise_for_status().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_a_large_plan_from_proposal_to_undo(strays, serve):
    site = strays(*(f"{number:02}.tmp" for number in range(12)))
    web = serve(site)
    web.use_token()
    made = web.post("/api/issues/stray_file:docs/plans", json={"action": "quarantine", "match": ["*.tmp"]})
    assert (made.status_code, made.json()["proposed_by"], made.json()["count"]) == (201, "Vận hành", 12)
    first = web.get("/api/plans/1/units?per_page=10")
    assert [unit["unit"] for unit in web.json(first.links["next"]["url"])] == ["10.tmp", "11.tmp"]
    refused = web.post("/api/plans/1/approve")
    assert refused.status_code == 409
    assert "allow_large" in refused.json()["detail"]
    assert web.post("/api/plans/1/approve", json={"allow_large": True}).json()["status"] == "approved"
    assert web.post("/api/plans/1/approve", json={"allow_large": True}).status_code == 409
    site.run("worker --drain")
    assert web.json("/api/issues/stray_file:docs")["status"] == "resolved"
    folder = site.value("SELECT token FROM stocktake.plans")
    for path in ("/api/plans", "/api/plans/1", "/api/plans/1/units", "/plans/1", "/plans/1/units.csv", "/issues/1"):
        assert folder not in web.get(path).raise_for_status().text
    assert web.post("/api/plans/1/undo").json()["undo_by"] == "Vận hành"


def test_rejecting_and_archiving_carry_the_tokens_name(planned, serve):
    web = serve(planned)
    web.use_token()
    entry = web.post("/api/plans/1/reject", json={"reason": "still needed"}).json()["log"][-1]
    assert (entry["actor"], entry["act"], entry["note"]) == ("Vận hành", "rejected", "still needed")
    archived = web.post("/api/issues/1/archive", json={"reason": "known", "until": "2999-01-01T00:00:00Z"}).json()
    assert (archived["status"], archived["archived_until"][:3]) == ("archived", "299")
    assert web.json("/api/events")[0]["actor"] == "Vận hành"
    assert web.json("/api/issues") == []


def test_every_events_reference_resolves(planned, serve):
    planned.run("pin docs")
    web = serve(planned)
    payloads = planned.column("SELECT payload FROM stocktake.event_outbox ORDER BY id")
    issue, pin = (web.json("/api/references/{ref_table}/{ref_id}".format(**payload)) for payload in payloads)
    assert (issue["coalesce_key"], issue["units"], issue["evidence"]["orphan"]) == ("stray_file:docs", ["stray.pdf"], 1)
    assert (pin["code"], pin["removed_at"]) == ("docs", None)
    for path in ("docs/1", "tokens/1", "pins/x", "system_issues/2"):
        assert web.get(f"/api/references/{path}").status_code == 404


def test_dead_jobs_fail_the_health_check_until_they_are_retried_or_discarded(strays, serve):
    site = strays("stray.pdf")
    site.sql("UPDATE stocktake.procrastinate_jobs SET status = 'failed'")  # a waiting job would serve both events
    (site.folder / "up/stray.pdf").unlink()
    site.scan()
    web = serve(site)
    site.sql("UPDATE stocktake.procrastinate_jobs SET status = 'failed'")
    assert [check["code"] for check in web.get("/health").json()["failing"]] == ["(jobs)"]
    first, second = (job["id"] for job in web.json("/api/jobs/dead"))
    web.use_token()
    assert web.post(f"/api/jobs/{first}/retry").status_code == 204
    assert web.post(f"/api/jobs/{first}/retry").status_code == 404
    assert web.get("/health").status_code == 503
    assert web.post(f"/api/jobs/{second}/discard").status_code == 204
    assert web.json("/health") == {"ok": True, "failing": []}
    assert [job["status"] for event in web.json("/api/events") for job in event["deliveries"]] == ["waiting"]


def test_health_and_metrics_notice_that_scans_have_stopped(strays, serve):
    site = strays()
    web = serve(site)
    assert samples(web)["stocktake_healthy",] == 1
    site.sql("UPDATE stocktake.registries SET scanned_at = now() - interval '1 day'")
    assert web.head("/health").status_code == 503
    now = samples(web)
    assert (now["stocktake_healthy",], now["stocktake_registry_stale", "B", "docs"]) == (0, 1)


def test_an_unmeasured_figure_is_null_and_has_no_sample(planned, serve):
    web = serve(planned)
    before = samples(web)
    assert before["stocktake_registry_orphan", "B", "docs"] == 1
    assert before["stocktake_issue_units", "stray_file", "docs", "warning"] == 1
    assert before["stocktake_plans", "pending"] == before["stocktake_open_issues", "warning"] == 1
    assert web.json("/api/totals", by="model")[0]["actual"] == 2
    (planned.folder / "up").rename(planned.folder / "unmounted")
    planned.scan()
    after = samples(web)
    assert ("stocktake_registry_actual", "B", "docs") not in after
    assert after["stocktake_last_scan_complete",] == 0
    assert web.json("/api/registries")[0]["actual"] is None
    assert web.json("/api/status")["total"]["actual"] is None


def test_the_manual_names_every_metric_and_endpoint_and_no_other(planned, serve):
    web = serve(planned)
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
    assert set(re.findall(r"\bstocktake_[a-z_]+", manual)) == set(re.findall(r"# HELP (\w+)", web.get("/metrics").text))
    paths = web.json("/api/openapi.json")["paths"]
    served = {f"{method.upper()} {re.sub(r'{.+?}', '*', path)}" for path in paths for method in paths[path]}
    named = re.findall(r"^\| `((?:GET|POST) [^`?]+)", manual, re.MULTILINE)
    assert {re.sub(r"/[A-Z_]+", "/*", name) for name in named} == served


def test_an_issue_is_counted_while_it_holds_unless_it_is_archived(strays, serve):
    site = strays("stray.pdf")
    web = serve(site)
    for status, count in (("in_progress", 1), ("resolved", 1), ("archived", 0)):
        site.sql("UPDATE stocktake.system_issues SET status = %s", [status])
        now = samples(web)
        assert now["stocktake_open_issues", "warning"] == count
        assert now.get(("stocktake_issue_units", "stray_file", "docs", "warning"), 0) == count


def test_pins_retries_and_discards_carry_the_tokens_name(planned, serve):
    web = serve(planned)
    web.sign_in("Chi")
    for pinned in ("True", "False"):
        web.submit("/registries/docs/pin", pinned=pinned)
    assert [event["actor"] for event in web.json("/api/events")[:2]] == ["Chi", "Chi"]
    web.submit("/plans/1/approve")
    kill = "UPDATE stocktake.procrastinate_jobs SET status = 'failed' WHERE task_name = 'plan' RETURNING id"
    web.submit(f"/jobs/{planned.value(kill)}/retry")
    planned.run(f"events retry {planned.value(kill)} --by Dũng")
    web.use_token("Zed")
    web.post(f"/api/jobs/{planned.value(kill)}/discard")
    assert re.findall(r"(?:Retried|Discarded) by \w+", web.read("/events")) == [
        "Discarded by Zed",
        "Retried by Dũng",
        "Retried by Chi",
    ]
    entry = web.json("/api/plans/1")["log"][-1]
    assert (entry["actor"], entry["act"]) == ("Zed", "job discarded")


def test_the_page_of_the_api_spells_out_no_line_break(planned, serve):
    assert "otherwise 503. fail_on passes" in serve(planned).read("/api")
