"""What is particular to Qdrant: its HTTP API, and local mode's folder."""

import base64
import pickle
import sqlite3
import sys
import uuid
from contextlib import closing

import pytest
from qdrant_client import models

from stocktake.core.errors import ConfigError
from tests.support.mirrors import mirror_config, qdrant_answer, qdrant_error
from tests.support.site import found

NOTES = "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes SELECT generate_series(0, 24);"
HEALTHY = {n: {"doc": n, "text": "long"} for n in range(25)}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr("stocktake.integrations.qdrant.server.PAGE_POINTS", 10)
    monkeypatch.setattr("stocktake.integrations.qdrant.server.RETRY_PAUSES", (0, 0))
    monkeypatch.setattr("stocktake.integrations.qdrant.local._PAGE_POINTS", 10)


def healthy(site, index):
    site.sql(NOTES)
    index.put(HEALTHY)
    site.configure(mirror_config(index))


def why_unverifiable(site):
    report = site.check()
    assert found(report) == {"unverifiable:notes": 1}
    return report.findings[0].summary


def test_every_page_is_read(site, qdrant):
    healthy(site, qdrant)
    qdrant.put({99: {"doc": 99}})
    assert found(site.check()) == {"ghost:notes": ["99"]}


def test_a_missing_collection_is_unverifiable(site, qdrant):
    site.sql(NOTES)
    site.configure(f"registry.notes.mirror = {{ {qdrant.options('typo')} }}")
    assert "does not exist" in why_unverifiable(site)


def test_an_alias_and_its_collection_are_one(site, qdrant):
    healthy(site, qdrant)
    site.sql("CREATE TABLE pages (id int PRIMARY KEY); INSERT INTO pages VALUES (50)")
    qdrant.put({50: {"doc": 50}})
    alias = models.CreateAlias(collection_name=qdrant.name, alias_name=f"{qdrant.name}_live")
    with qdrant.client() as client:
        client.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)])
    site.configure(mirror_config(qdrant) + f"registry.pages.mirror = {{ {qdrant.options(alias.alias_name)} }}")
    assert found(site.check()) == {}


def test_only_the_needed_fields_are_asked_for(site, stand_in):
    healthy(site, stand_in.index)
    stand_in.requests.clear()
    site.check()
    asked = [(body["with_payload"], body["with_vector"], body.get("consistency")) for _, body in stand_in.requests]
    assert asked == [(["doc"], False, "majority")] * 3 + [(False, False, None)]


def test_a_page_that_replicas_disagree_on_is_not_the_last(site, stand_in):
    healthy(site, stand_in.index)
    short_page = qdrant_answer({"points": [{"id": n, "payload": {"doc": n}} for n in range(10) if n != 4]})
    stand_in.intercept = lambda _, __, body: "consistency" in body and body.get("offset") is None and short_page
    assert found(site.check()) == {"unindexed:notes": ["4"]}


def test_an_offset_of_zero_is_not_the_end(site, stand_in):
    healthy(site, stand_in.index)
    empty_first_page = qdrant_answer({"points": [], "next_page_offset": 0})
    stand_in.intercept = lambda _, __, body: body.get("offset") is None and empty_first_page
    assert found(site.check()) == {}


def test_a_cap_on_the_page_size_and_a_passing_failure_are_borne(site, stand_in):
    healthy(site, stand_in.index)
    failures = [qdrant_error(503, "starting")]
    capped = qdrant_error(400, 'Bad request: Limit exceeded 10 > 6 for "limit".')
    stand_in.intercept = lambda _, __, body: failures.pop() if failures else body["limit"] > 6 and capped
    assert found(site.check()) == {}


@pytest.mark.parametrize(
    "answer",
    [
        qdrant_error(500, "shard is down"),
        (429, b"{}", {"Retry-After": "0"}),
        (200, b'{"result": {"points": [{"id": 1'),
        (200, b"{}", {"Content-Length": 500}),
        (200, b"<html>Sign in</html>"),
        (200, b"{}"),
        (200, b'{"result": {}}'),
        qdrant_answer({"points": [], "next_page_offset": 10}),
    ],
)
def test_a_scroll_that_fails_halfway_is_unverifiable(site, stand_in, answer):
    healthy(site, stand_in.index)
    stand_in.intercept = lambda _, __, body: body.get("offset") and answer
    assert stand_in.index.name in why_unverifiable(site)


def test_the_api_key_comes_from_the_named_variable_and_is_never_shown(site, stand_in):
    healthy(site, stand_in.index)
    site.configure(mirror_config(stand_in.index, extra="api_key_env = 'KB_KEY'"))
    stand_in.intercept = lambda _, headers, __: headers["api-key"] != "right" and qdrant_error(401, str(headers))
    site.env["KB_KEY"] = "hunter2"
    refused = site.run("check", 3)
    assert "KB_KEY" in refused.stdout
    assert "hunter2" not in refused.stdout + refused.stderr
    site.env["KB_KEY"] = "right\n"
    assert site.run("check").stderr == ""


def test_a_check_changes_nothing_in_a_folder(site, folder_index):
    healthy(site, folder_index)
    (site.folder / "vectors/.lock").unlink()

    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in site.folder.rglob("*")}

    before = state()
    assert found(site.check()) == {}
    assert state() == before


def test_a_mistyped_folder_is_not_made_a_store(site):
    site.sql(NOTES)
    site.configure("registry.notes.mirror = { qdrant = 'typo', collection = 'kb' }")
    assert "does not exist" in why_unverifiable(site)
    (site.folder / "typo").mkdir()
    assert "not a local-mode Qdrant folder" in why_unverifiable(site)
    assert not list((site.folder / "typo").iterdir())


def test_a_folder_in_use_is_unverifiable(site, folder_index):
    healthy(site, folder_index)
    with folder_index.client():
        assert "another process" in why_unverifiable(site)


@pytest.mark.parametrize("name", ["meta.json", "storage.sqlite"])
@pytest.mark.parametrize("content", [b"", b"[1]" * 100])
def test_a_damaged_folder_is_unverifiable(site, folder_index, name, content):
    healthy(site, folder_index)
    next(site.folder.rglob(name)).write_bytes(content)
    assert "damaged" in why_unverifiable(site)


def test_a_missing_extra_says_how_to_install_it(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "qdrant_client", None)
    site.sql(NOTES)
    site.configure("registry.notes.mirror = { qdrant = 'vectors', collection = 'kb' }")
    with pytest.raises(ConfigError, match=r"pip install .*\[qdrant\]"):
        site.check()


def test_requests_shrink_to_what_a_limit_on_the_rate_can_ever_allow(site, stand_in, cleanup):
    site.sql("CREATE TABLE posts (id int PRIMARY KEY, body text); INSERT INTO posts VALUES (1, 'one')")
    stand_in.index.put({n: {"doc": 1 + (n > 0), "body": "one"} for n in range(9)})
    too_large = qdrant_error(429, "Rate limiting exceeded: request larger than rate limiter capacity")
    stand_in.intercept = lambda _, __, body: len(body.get("ids") or body.get("points") or ()) > 3 and too_large
    site.configure(mirror_config(stand_in.index, "posts", text="body"))
    assert found(site.scan()) == {"ghost:posts": ["2"]}
    plan = cleanup.apply(cleanup.propose("ghost:posts", "delete_points", "2"))
    assert set(stand_in.index.contents()) == {0}
    cleanup.undo(plan)
    assert len(stand_in.index.contents()) == 9


@pytest.mark.parametrize("last_written", ["upper", "lower"])
def test_a_folder_gives_only_the_last_copy_of_a_point(site, folder_index, last_written):
    site.sql("CREATE TABLE posts (id int PRIMARY KEY); INSERT INTO posts VALUES (1)")
    point_id = str(uuid.UUID(int=0xABC))
    spellings = [point_id, point_id.upper()] if last_written == "upper" else [point_id.upper(), point_id]
    path = site.folder / "vectors/collection" / folder_index.name / "storage.sqlite"
    with closing(sqlite3.connect(path)) as storage, storage:
        for spelling, doc in zip(spellings, (9, 1), strict=True):
            point = models.PointStruct(id=spelling, vector={"dense": [1, 0]}, payload={"doc": doc})
            key = base64.b64encode(pickle.dumps(spelling, protocol=4)).decode()
            storage.execute("INSERT INTO points VALUES (?, ?)", (key, pickle.dumps(point)))
    site.configure(mirror_config(folder_index, "posts"))
    assert found(site.check()) == {}
