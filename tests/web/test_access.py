import http.client
import re

import pytest

from stocktake.web.gate import Exposure

NAMED = frozenset({"stock.example"})
FORMS = [
    *(
        "/plans/1/approve",
        "/plans/1/reject",
        "/plans/1/undo",
        "/issues/1/archive",
        "/issues/1/unarchive",
        "/issues/1/plans",
    ),
    *("/jobs/1/retry", "/jobs/1/discard", "/jobs/retry", "/registries/docs/pin", "/definitions/phantom/ratify"),
]
PAGES = ["/", "/issues", "/issues/1", "/issues/1/units.csv", "/plans", "/plans/1", "/plans/1/units.csv", "/events"]


def operations(web, method):
    paths = web.json("/api/openapi.json")["paths"]
    return [re.sub(r"\{\w+\}", "1", path) for path, methods in paths.items() if method in methods]


def plan_status(site):
    return site.value("SELECT status FROM stocktake.plans WHERE id = 1")


def test_every_write_of_the_api_needs_an_approvers_token(planned, serve):
    web = serve(planned)
    writes = operations(web, "post")
    assert len(writes) >= 7
    assert {web.post(path).status_code for path in writes} == {401}
    web.sign_in()  # a browser sends its cookie with any site's request
    assert {web.post(path).status_code for path in writes} == {401}
    web.use_token("reader", "viewer")
    assert {web.post(path).status_code for path in writes} == {403}
    assert plan_status(planned) == "pending"


def test_every_form_needs_an_approvers_session_and_its_proof(planned, serve):
    web = serve(planned)
    assert {web.submit(path).status_code for path in FORMS} == {401}
    web.sign_in("reader", "viewer")
    assert {web.submit(path).status_code for path in FORMS} == {403}
    another_sessions = web.proof
    web.sign_in()
    for proof in ("", "é", another_sessions):
        assert {web.submit(path, proof=proof).status_code for path in FORMS} == {403}
    assert plan_status(planned) == "pending"
    assert web.submit("/plans/1/approve").status_code == 303
    assert planned.column("SELECT actor FROM stocktake.audit_log ORDER BY id") == ["Kỹ thuật", "Vận hành"]


def test_a_form_from_another_origin_is_refused_even_with_its_proof(planned, serve):
    web = serve(planned)
    web.sign_in()
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert web.post("/plans/1/approve", data={"proof": web.proof}, headers=headers).status_code == 403
        assert web.post("/login", data={"token": "any"}, headers=headers).status_code == 403
    assert plan_status(planned) == "pending"


@pytest.mark.parametrize("exposure", [{"on_loopback": False}, {"names": NAMED}])
def test_a_server_that_others_reach_shows_nothing_without_a_token(planned, serve, exposure):
    web = serve(planned, **exposure)
    web.use_token("reader", "viewer")
    reads = [*PAGES, "/registries/docs", "/api", "/api/openapi.json", *operations(web, "get")]
    assert {web.get(path).status_code for path in PAGES} == {200}
    del web.headers["Authorization"]
    for path in reads:
        response = web.get(path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
        assert "stray" not in response.text
    assert web.get("/static/style.css").status_code == 200


def test_a_proxy_in_front_of_loopback_does_not_open_it(planned, serve, monkeypatch):
    web = serve(planned)
    assert web.get("/api/issues").status_code == 200
    for header in ("X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "Via", "X-Real-IP"):
        assert web.get("/api/issues", headers={header: "127.0.0.1"}).status_code == 401
    monkeypatch.setattr(http.client.HTTPConnection, "_http_vsn_str", "HTTP/1.0")
    as_nginx = http.client.HTTPConnection(web.base_url.host, web.base_url.port)
    as_nginx.request("GET", "/api/issues")
    assert as_nginx.getresponse().status == 401
    as_nginx.close()


def test_an_unknown_host_name_is_refused(planned, serve):
    response = serve(planned).get("/api/issues", headers={"Host": "rebound.example"})
    assert response.status_code == 400
    assert "--allow-host" in response.json()["detail"]


@pytest.mark.parametrize(
    ("host", "on_loopback", "elsewhere"),
    [
        ("localhost:8470", True, True),
        ("[::1]:8470", True, True),
        ("STOCK.example.:443", False, True),
        ("192.0.2.7", False, True),
        ("127.0.0.1.rebound.example", False, False),
        ("localhost@rebound.example", False, False),
        ("localhost/x", False, False),
        ("", False, False),
    ],
)
def test_host_names(host, on_loopback, elsewhere):
    assert Exposure().answers_to(host) is on_loopback
    assert Exposure(False, NAMED).answers_to(host) is elsewhere


def test_sessions_end(planned, serve):
    web = serve(planned, names=NAMED)
    web.sign_in("one")
    cookies = dict(web.cookies)
    web.submit("/logout")
    web.cookies.update(cookies)
    assert web.get("/").status_code == 401
    web.cookies.clear()
    web.sign_in("two")
    planned.sql("UPDATE stocktake.browser_sessions SET expires_at = now()")
    assert web.get("/").status_code == 401
    web.sign_in("three")
    assert web.get("/").status_code == 200
    planned.run("tokens revoke three")
    assert web.get("/").status_code == 401


def test_signing_in_leads_only_to_this_site_and_keeps_the_token_out_of_the_cookie(planned, serve):
    web = serve(planned, names=NAMED)
    token = web.token()
    for wanted in ("//other.example", "/\\other.example", "/\t/other.example", "https://other.example"):
        assert web.post("/login", data={"token": token, "next": wanted}).headers["location"] == "/"
    response = web.post(
        "/login", data={"token": f" {token}\n", "next": "/plans/1"}, headers={"Origin": "https://stock.example"}
    )
    cookie = response.headers["set-cookie"]
    assert response.headers["location"] == "/plans/1"
    assert token not in cookie
    assert all(word in cookie for word in ("HttpOnly", "SameSite=lax", "Secure"))
    wrong = web.post("/login", data={"token": token[:-1]})
    assert wrong.status_code == 401
    assert token[:-1] not in wrong.text


def test_tokens_from_the_command_line(planned, serve):
    web = serve(planned)
    token = planned.run("tokens create 'Đội vận hành' --role approver").stdout.strip()
    assert "already has a token" in planned.run("tokens create 'Đội vận hành'", 2).stderr
    assert "audit log" in planned.run("tokens create stocktake", 2).stderr
    assert token[4:] not in planned.value("SELECT t::text FROM stocktake.tokens t")
    web.headers["Authorization"] = f"Bearer {token}"
    assert web.post("/api/plans/1/approve").json()["decided_by"] == "Đội vận hành"
    planned.run("tokens revoke 'Đội vận hành'")
    assert web.post("/api/plans/1/reject").status_code == 401
    [listed] = planned.json("tokens list")
    assert listed.keys() == {"name", "role", "created_at", "last_used_at", "revoked_at"}
    assert all(listed.values())


def test_a_pasted_token_is_revoked_and_never_echoed(strays, serve):
    site = strays()
    web = serve(site)
    token = web.token()
    assert "Vận hành" in site.run(f"tokens revoke {token}").stdout
    assert web.get("/api/status", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    for words in ("revoke", "revoke 'Vận hành'", "create", ""):
        refused = site.run(f"tokens {words} {token}", 2)
        assert token[4:20] not in refused.stdout + refused.stderr
