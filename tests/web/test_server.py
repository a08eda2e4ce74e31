import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from stocktake.demo.cluster import private_cluster
from stocktake.web import database
from stocktake.web.database import MAX_CONNECTIONS
from stocktake.web.gate import MAX_BODY_BYTES, MAX_URL_BYTES
from tests.support.site import wait_until


@pytest.mark.parametrize(
    ("options", "status", "stop"), [("", 200, signal.SIGINT), ("--allow-host stock.example", 401, signal.SIGTERM)]
)
def test_the_command_serves_until_a_signal(strays, options, status, stop):
    server = strays().start(f"serve --port 0 {options}")
    url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
    assert httpx.head(url).status_code == status
    server.send_signal(stop)
    assert "Traceback" not in server.communicate()[1]
    assert server.returncode == 0


def test_the_command_says_why_it_cannot_start(site):
    site.docs([], [])
    site.scan()
    assert "--allow-host takes one host name" in site.run("serve --allow-host https://stock.example", 2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in site.run(f"serve --port {taken.getsockname()[1]}", 2).stderr
    site.env["STOCKTAKE_DATABASE_URL"] = site.cluster.url("absent")
    assert "Cannot connect to the store" in site.run("serve --port 0", 3).stderr


def test_an_outage_is_a_503_that_ends_with_it(new_site, serve):
    with private_cluster() as cluster:
        site = new_site(cluster)
        site.docs(["a"], ["a"])
        site.scan()
        local, public = serve(site), serve(site, on_loopback=False)
        public.use_token()
        cluster.stop()
        for path in ("/", "/issues", "/api/issues", "/metrics", "/health"):
            response = local.get(path)
            assert (response.status_code, response.headers["retry-after"]) == (503, "10")
            assert "the store" in response.text
        health = local.get("/health").json()
        assert (health["ok"], [check["code"] for check in health["failing"]]) == (False, ["(store)"])
        assert public.get("/api/issues").json() == {"detail": "The store's database is not answering."}
        cluster.start()
        assert local.json("/health")["ok"]


BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'stocktake' AND datname = current_database()"


@contextmanager
def frozen(backends):
    assert backends
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)


@contextmanager
def hung_request(site, ask):
    """The answer to come, of a request whose backend froze in the middle of a statement."""
    with ThreadPoolExecutor(1) as pool, site.connect() as blocker:
        blocker.execute("LOCK stocktake.registries")
        answer = pool.submit(ask)
        with frozen(wait_until(lambda: site.column(f"{BACKENDS} AND wait_event_type = 'Lock'"))):
            yield answer


def test_a_hung_statement_is_a_503_and_a_hung_idle_connection_is_replaced(strays, serve, monkeypatch):
    site = strays()
    web = serve(site)
    monkeypatch.setattr(database, "_PING_SECONDS", 0.5)
    web.json("/health")
    with frozen(site.column(BACKENDS)):
        assert web.json("/health")["ok"]
    monkeypatch.setattr(database, "_READ_SECONDS", 3)
    with hung_request(site, lambda: web.get("/health")) as answer:
        assert answer.result().status_code == 503
        assert "no answer from the store" in answer.result().json()["failing"][0]["reason"]


def test_the_command_stops_while_the_database_hangs(strays):
    site = strays()
    server = site.start("serve --port 0")
    url = re.search(r"http://\S+", server.stdout.readline())[0]
    with hung_request(site, lambda: httpx.get(url, timeout=60)):
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=60)[1]
    assert server.returncode == 0


def test_a_burst_of_requests_shares_a_few_connections(strays, serve):
    site = strays()
    web = serve(site)
    ours = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'stocktake' AND datname = current_database()"
    with ThreadPoolExecutor(12) as pool:
        with site.connect() as blocker:
            blocker.execute("LOCK stocktake.registries")
            answers = [pool.submit(web.get, "/health") for _ in range(12)]
            wait_until(lambda: site.value(f"{ours} AND wait_event_type = 'Lock'") >= MAX_CONNECTIONS)
        assert {answer.result().status_code for answer in answers} == {200}
    assert site.value(ours) == MAX_CONNECTIONS


def test_bad_requests_get_one_clear_answer(planned, serve):
    web = serve(planned)
    web.use_token()
    reads = {
        "/api/nothing": (404, "nothing at this address"),
        "/api/issues/99": (404, "no issue '99'"),
        f"/api/issues/{'9' * 30}": (404, "no issue"),
        "/api/issues/%ff": (404, "no issue"),
        "/api/issues/a%00": (400, "NUL"),
        "/api/issues?q=%00": (400, "NUL"),
        "/api/issues?severty=high": (422, "severty: No such parameter"),
        "/api/issues?condition=stray": (422, "stray_file"),
        "/api/registries?status=failed": (422, "takes none"),
        "/api/totals?dimension=model": (422, "takes by"),
        "/api/issues?page=0": (422, "page: "),
        "/api/issues?status=gone": (422, "'archived'"),
        f"/api/issues?q={'a' * MAX_URL_BYTES}": (414, "8 KiB"),
        "/api/plans/one": (422, "plan_id: "),
        f"/api/plans/{2**63}": (422, "plan_id: "),
        "/api/plans/1/approve": (405, "method"),
    }
    for path, (status, words) in reads.items():
        response = web.get(path)
        assert response.status_code == status, path
        assert words in response.json()["detail"]
    bodies = {
        b"{": (422, "JSON object"),
        b"[]": (422, "JSON object"),
        b'{"reason": "a\\u0000"}': (422, "NUL"),
        b'{"reason": "\\ud800"}': (422, "reason: "),
        b'{"reason": " "}': (409, "needs a reason"),
        b'{"reason": "a", "by": "someone else"}': (422, "by: "),
        b'{"reason": "a", "until": "2001-01-01T00:00:00Z"}': (409, "already passed"),
        b" " * (MAX_BODY_BYTES + 1): (413, "64 KiB"),
    }
    for body, (status, words) in bodies.items():
        response = web.post("/api/issues/1/archive", content=body, headers={"Content-Type": "application/json"})
        assert response.status_code == status, body
        assert words in response.json()["detail"]
    assert web.post("/login", content=iter([b"a" * MAX_BODY_BYTES, b"a"])).status_code == 413
    assert web.json("/api/issues/1")["status"] == "open"
