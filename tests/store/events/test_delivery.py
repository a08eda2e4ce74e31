from datetime import timedelta

import pytest
from standardwebhooks import Webhook

from stocktake.store.events import jobs
from stocktake.store.issues import decisions
from stocktake.worker.upkeep import Policy
from tests.support.site import DOCS_CONFIG

SKIP_THE_WAIT = "UPDATE stocktake.procrastinate_jobs SET scheduled_at = now() WHERE status = 'todo'"


def stray(site, config):
    site.docs(["a"], ["a", "x"], f"{config}{DOCS_CONFIG}")
    site.scan()


def test_a_webhook_gets_a_signed_reference_and_only_the_types_it_wants(site, receiver):
    stray(site, receiver.webhook(site) + receiver.webhook(site, "index", ", issue_types = ['kb_pg_sync_drift']"))
    site.run("worker --drain")
    [(path, headers, body)] = receiver.requests
    message = Webhook(receiver.secret).verify(body, headers)
    assert (path, message["type"], message["data"]) == (
        "/app",
        "issue_opened",
        {"ref_table": "system_issues", "ref_id": "1"},
    )


def test_a_failing_receiver_gets_the_same_message_until_it_recovers(site, receiver):
    receiver.answers = [(302, b"", {"Location": "/elsewhere"}), (503, b"", {"Retry-After": "7200"})]
    stray(site, receiver.webhook(site))
    wait = "SELECT scheduled_at - now() FROM stocktake.procrastinate_jobs WHERE task_name = 'webhook'"
    for _ in range(2):
        site.sql(SKIP_THE_WAIT)
        site.run("worker --drain")
    assert site.value(wait) > timedelta(minutes=100)
    site.sql(SKIP_THE_WAIT)
    site.run("worker --drain")
    assert ([path for path, *_ in receiver.requests], len(set(receiver.ids))) == (["/app"] * 3, 1)
    assert site.column("SELECT DISTINCT status::text FROM stocktake.procrastinate_jobs") == ["succeeded"]


def test_retries_go_on_for_about_a_day():
    delays = list(filter(None, (Policy().delay("webhook", attempts) for attempts in range(99))))
    assert delays == sorted(delays)
    assert timedelta(hours=24) <= sum(delays, timedelta()) <= timedelta(hours=28)


def test_a_dead_job_blocks_no_other_shows_in_status_and_can_be_retried(site, receiver):
    receiver.answers = [(500, b"")]
    stray(site, receiver.webhook(site))
    site.run("pin docs")
    site.run("worker --drain --retry-for 0 --concurrency 1")
    [dead] = site.json("events dead")
    assert (dead["subscriber"], dead["last_error"], len(receiver.requests)) == (
        "webhook.app",
        "the receiver answered 500",
        2,
    )
    assert "dead jobs: 1" in site.run("status").stdout
    site.run(f"events retry {dead['id']}")
    site.run("worker --drain")
    assert (receiver.ids[2], site.json("events dead")) == (receiver.ids[0], [])
    assert "not in the dead-letter queue" in site.run(f"events retry {dead['id']}", 2).stderr


def test_an_event_that_commits_late_is_not_lost_and_one_that_rolls_back_is_not_sent(site, receiver):
    stray(site, f"{receiver.webhook(site)}registry.other.table = 'docs'\n")
    with site.store() as store:
        with store.transaction() as slow:
            decisions.pin(slow, "docs")
            site.run("pin other")
            site.run("worker --drain")
        with store.transaction() as doomed, doomed.connection.transaction(force_rollback=True):
            decisions.unpin(doomed, "docs")
    site.run("worker --drain")
    assert [body["data"]["ref_id"] for body in receiver.bodies if body["type"].startswith("pin")] == ["2", "1"]


def test_hundreds_of_new_issues_make_one_short_harmless_message(site, receiver):
    site.sql(
        'CREATE TABLE "<!channel> @everyone" ();' + "".join(f"CREATE TABLE t{number} ();" for number in range(344))
    )
    site.configure(receiver.chat(site) + receiver.chat(site, "boss", ", min_severity = 'high'") + "[coverage]")
    site.scan()
    site.sql("DELETE FROM stocktake.procrastinate_jobs WHERE task_name = 'workflow'")
    site.run("worker --drain")
    [message] = receiver.bodies
    assert (message["title"], len(message["message"]) < 400) == (f"Stocktake, {site.database}: 345 opened", True)
    assert ("Next:" in message["message"], "channel" in message["message"]) == (True, True)
    assert not set("<@") & set(message["message"])


def test_people_hear_of_a_flapping_issue_once_a_day_and_not_of_a_small_change(site, receiver):
    def told():
        site.scan()
        return site.column("DELETE FROM stocktake.digest_items RETURNING change")

    site.docs(["a"], ["a", "x"], receiver.chat(site) + DOCS_CONFIG)
    assert told() == ["opened"]
    (site.folder / "up/x").rename(site.folder / "up/y")
    assert told() == []
    for news in (["resolved"], []):
        (site.folder / "up/y").unlink()
        assert told() == news
        site.files("up/y")
        assert told() == []
    site.sql("UPDATE stocktake.last_told SET told_at = now() - interval '25h'")
    assert told() == ["opened"]
    site.sql("UPDATE stocktake.findings SET opened_at = now() - interval '25h'")
    assert [told(), told()] == [["escalated"], []]


def test_a_message_that_a_service_refuses_is_retried_and_its_url_stays_secret(site, receiver):
    receiver.answers = [(500, b"")]
    stray(site, receiver.chat(site))
    log = site.run("worker --drain").stderr
    site.sql(SKIP_THE_WAIT)
    site.run("worker --drain")
    assert (len(receiver.bodies), receiver.bodies[0] == receiver.bodies[1]) == (2, True)
    assert "refused the message" in log
    assert "t0ken" not in log + str(site.sql("TABLE stocktake.job_details"))


def test_notify_test_tries_every_destination(site, receiver):
    receiver.answers = [(500, b"")]
    site.env["PING"] = f"{receiver.url}/ping"
    site.configure(f"{receiver.chat(site)}{receiver.webhook(site)}heartbeat.url_env = 'PING'")
    results = {result["destination"]: result["ok"] for result in site.json("notify test", 3)}
    assert results == {"notify.ops": False, "webhook.app": True, "heartbeat": True}


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("HOOK_SECRET", "", "HOOK_SECRET, which is not set"),
        ("HOOK_SECRET", "hunter2!", "base64 key"),
        ("CHAT_ops", "nonsense://hunter2", "a URL that Apprise knows"),
        ("CHAT_ops", "json://127.0.0.1/hunter2 json://127.0.0.1/b", "several URLs"),
    ],
)
def test_a_misconfigured_destination_is_refused_before_anything_happens(site, receiver, variable, value, message):
    stray(site, receiver.chat(site) + receiver.webhook(site))
    site.env[variable] = value
    for command in ("worker --drain", "notify test"):
        error = site.run(command, 2).stderr
        assert (message in error, "hunter2" in error) == (True, False)
    assert (receiver.requests, site.value("SELECT max(attempts) FROM stocktake.procrastinate_jobs")) == ([], 0)


def test_the_heartbeat_follows_complete_scans_only(site, receiver):
    site.env["PING"] = f"{receiver.url}/ping"
    site.docs(["a"], ["a", "x"], f"heartbeat.url_env = 'PING'\n{DOCS_CONFIG}")
    site.run("scan", 1)
    site.run("scan --only docs", 1)
    (site.folder / "up").rename(site.folder / "away")
    site.run("scan", 3)
    assert len(receiver.requests) == 1


def test_a_scan_whose_configuration_lists_no_destination_still_reaches_them(site, receiver):
    site.docs(["a"], ["a"], receiver.chat(site) + receiver.webhook(site) + DOCS_CONFIG)
    site.run("worker --drain")
    site.files("up/x")
    site.write("ci.toml", DOCS_CONFIG)
    site.run("scan --config ci.toml", 1)
    site.run("worker --drain")
    assert sorted(path for path, *_ in receiver.requests) == ["/app", "/ops/t0ken"]


def test_a_resolution_is_told_whenever_people_last_heard_that_it_was_open(site, receiver):
    stray(site, receiver.chat(site))
    site.sql("UPDATE stocktake.system_issues SET status = 'closed'")
    site.scan()
    (site.folder / "up/x").unlink()
    site.scan()
    assert site.column("SELECT change FROM stocktake.digest_items ORDER BY scan_id") == ["opened", "resolved"]


@pytest.mark.parametrize("kind", ["webhook", "chat"])
def test_a_backlog_is_delivered_in_order(site, receiver, kind):
    receiver.answers = [(500, b"", {"Retry-After": "600"})]
    stray(site, getattr(receiver, kind)(site))
    (site.folder / "up/x").unlink()
    site.scan()
    for _ in range(2):
        site.sql(SKIP_THE_WAIT)
        site.run("worker --drain")
    assert [b"resolved" in body for *_, body in receiver.requests] == [False, False, True]


def test_a_receiver_that_is_gone_is_not_tried_again(site, receiver):
    receiver.answers = [(410, b"")]
    stray(site, receiver.webhook(site))
    site.run("worker --drain")
    assert "410" in site.json("events dead")[0]["last_error"]


def news(site):
    site.scan()
    return site.sql("DELETE FROM stocktake.digest_items RETURNING change, unit_count")


def lose(site, *numbers):
    for number in numbers:
        (site.folder / f"up/{number}").unlink()


def test_people_hear_again_when_a_count_has_doubled_since_they_last_heard(site, receiver):
    site.docs(map(str, range(20)), range(3, 20), receiver.chat(site) + DOCS_CONFIG)
    assert news(site) == [("opened", 3)]
    lose(site, 3, 4)
    assert news(site) == []
    lose(site, 5)
    assert [news(site), news(site)] == [[("grown", 6)], []]
    lose(site, *range(6, 11))
    assert news(site) == []


def test_an_issue_that_comes_back_twice_as_large_does_not_wait_for_the_next_day(site, receiver):
    site.docs(map(str, range(9)), range(1, 9), receiver.chat(site) + DOCS_CONFIG)
    news(site)
    site.files("up/0")
    assert news(site) == [("resolved", 1)]
    lose(site, 1, 2)
    assert news(site) == [("opened", 2)]


def test_an_edited_severity_applies_to_an_open_issue_and_is_told_if_it_is_graver(site, receiver):
    site.docs(["a"], ["a", "x"], receiver.chat(site) + DOCS_CONFIG)
    news(site)
    for severity, expected in (("info", []), ("critical", [("escalated", 1)])):
        site.configure(f"severity.stray_file = '{severity}'\n{receiver.chat(site)}{DOCS_CONFIG}")
        assert news(site) == expected
        assert site.value("SELECT severity FROM stocktake.system_issues") == severity


def test_a_message_names_the_site_and_links_to_the_issue(site, receiver, cleanup, monkeypatch):
    stray(site, f"site = {{ name = 'Shop', url = 'https://stocktake.example.org/' }}\n{receiver.chat(site)}")
    monkeypatch.setenv("CHAT_ops", site.env["CHAT_ops"])
    cleanup.drain()
    [message] = receiver.bodies
    assert message["title"] == "Stocktake, Shop: 1 opened"
    assert "https://stocktake.example.org/issues/stray_file:docs" in message["message"]


def test_a_job_names_its_issue_and_loses_its_error_once_it_succeeds(site, receiver, cleanup):
    receiver.answers = [(500, b"")]
    stray(site, receiver.webhook(site))
    site.run("worker --drain")
    [job] = cleanup.do(jobs.retrying_jobs, 9)
    assert (job.coalesce_key, job.last_error) == ("stray_file:docs", "the receiver answered 500")
    site.sql(SKIP_THE_WAIT)
    site.run("worker --drain")
    job = cleanup.do(jobs.find_job, job.id)
    assert (job.status, job.last_error, job.failed_at) == ("done", None, None)


def test_an_empty_volume_is_not_called_resolved_by_the_workers_second_look(site, receiver, cleanup, monkeypatch):
    site.docs(["a", "b"], [], f"{receiver.chat(site)}{DOCS_CONFIG}\n")
    site.sql("CREATE TABLE albums AS SELECT 1 AS id; ALTER TABLE albums ADD PRIMARY KEY (id)")
    with (site.folder / "stocktake.toml").open("a") as configuration:
        configuration.write("registry.albums.files = { root = 'up', owns = 'albums/{id}/*' }")
    monkeypatch.setenv("CHAT_ops", site.env["CHAT_ops"])
    cleanup.scan()
    assert [body["title"].rpartition(" ")[2] for body in receiver.bodies] == ["opened"]
    assert set(cleanup.issues().values()) == {"open"}
