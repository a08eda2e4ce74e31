"""One interface to every kind of mirror, so that the same tests run against each.

With QDRANT_TEST_URL set (and QDRANT_TEST_API_KEY, if it needs one), the server is that one and not the stand-in.
"""

import json
import os
import uuid
from contextlib import closing, contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
from psycopg.types.json import Jsonb
from qdrant_client import QdrantClient, models

from tests.support.loopback import serving

VECTORS = {"dense": models.VectorParams(size=2, distance=models.Distance.DOT)}


def qdrant_answer(result):
    return 200, json.dumps({"result": result, "status": "ok", "time": 0.0}).encode()


def qdrant_error(status, message):
    return status, json.dumps({"status": {"error": message}, "time": 0.0}).encode()


class QdrantStandIn:
    """Qdrant's published REST API, as far as these tests use it, over qdrant-client's in-memory engine."""

    def __init__(self):
        self.engine = QdrantClient(":memory:")
        self.requests = []
        self.intercept = lambda route, headers, body: None  # may give an answer in place of the real one

    def __call__(self, method, path, headers, body):
        _, *parts = urlsplit(path).path.split("/")
        name = parts.pop(1) if len(parts) > 1 and parts[1] != "aliases" else None
        route, body = f"{method} {'/'.join(parts)}", json.loads(body or "{}")
        self.requests.append((route, body | dict(parse_qsl(urlsplit(path).query))))
        if answer := self.intercept(route, headers, self.requests[-1][1]):
            return answer
        if name and route != "PUT collections" and not self.engine.collection_exists(name):
            return qdrant_error(404, f"Not found: Collection `{name}` doesn't exist!")
        return qdrant_answer(self._routes(name, body)[route]())

    def _routes(self, name, body):
        engine = self.engine
        shown = {"with_payload": body.get("with_payload", True), "with_vectors": body.get("with_vector", False)}

        def dump(model):
            return model.model_dump(mode="json", exclude_none=True)

        def scroll():
            only = body.get("filter") and models.Filter(**body["filter"])
            records, offset = engine.scroll(name, only, limit=body["limit"], offset=body.get("offset"), **shown)
            return {"points": list(map(dump, records)), "next_page_offset": offset}

        def upsert():
            request = models.PointsList(**body)
            return dump(engine.upsert(name, request.points, update_mode=request.update_mode))

        return {
            "GET collections": lambda: dump(engine.get_collections()),
            "GET aliases": lambda: dump(engine.get_aliases()),
            "POST collections/aliases": lambda: engine.update_collection_aliases(
                models.ChangeAliasesOperation(**body).actions
            ),
            "PUT collections": lambda: engine.create_collection(name, models.CreateCollection(**body).vectors),
            "DELETE collections": lambda: engine.delete_collection(name),
            "PUT collections/points": upsert,
            "POST collections/points": lambda: list(map(dump, engine.retrieve(name, body["ids"], **shown))),
            "POST collections/points/scroll": scroll,
            "POST collections/points/delete": lambda: dump(engine.delete(name, body["points"])),
        }


class QdrantIndex:
    vector = "dense"

    def __init__(self, place, **connection):
        self._connection, self.place, self.name = connection, place, f"kb_{uuid.uuid4().hex[:12]}"
        with self.client() as client:
            client.create_collection(self.name, VECTORS)

    def client(self):
        return closing(QdrantClient(**self._connection, check_compatibility=False))

    def options(self, name=None):
        return f"qdrant = '{self.place}', collection = '{name or self.name}'"

    def field(self, path):
        return path

    def filter(self, path, value):
        return f"filter = {{ {path} = '{value}' }}"

    def put(self, payloads, vector=(0.25, 0.5)):
        points = [
            models.PointStruct(id=point_id, vector={"dense": list(vector)} if vector else {}, payload=payload)
            for point_id, payload in payloads.items()
        ]
        with self.client() as client:
            client.upsert(self.name, points)

    def remove(self, *ids):
        with self.client() as client:
            client.delete(self.name, list(ids))

    def contents(self):
        with self.client() as client:
            records, _ = client.scroll(self.name, limit=10_000, with_vectors=True)
        return {record.id: (record.payload, record.vector.get("dense")) for record in records}


class TableIndex:
    vector = "embedding"

    def __init__(self, site, url_env=None):
        self._site, self._url_env = site, url_env
        site.sql("CREATE TABLE embeddings (id int PRIMARY KEY, payload jsonb, embedding real[])")

    def options(self):
        return "table = 'embeddings'" + (f", url_env = '{self._url_env}'" if self._url_env else "")

    def filter(self, path, value):
        return f"filter = \"payload ->> '{path}' = '{value}'\""

    def field(self, path):
        return f"payload.{path}"

    def put(self, payloads, vector=(0.25, 0.5)):
        self.remove(*payloads)
        with self._site.connect() as connection:
            rows = [(point_id, Jsonb(payload), vector and list(vector)) for point_id, payload in payloads.items()]
            connection.cursor().executemany("INSERT INTO embeddings VALUES (%s, %s, %s)", rows)

    def remove(self, *ids):
        self._site.sql("DELETE FROM embeddings WHERE id = ANY (%s)", [list(ids)])

    def contents(self):
        return {point_id: (payload, vector) for point_id, payload, vector in self._site.sql("TABLE embeddings")}


class CommandIndex:
    vector = "embedding"
    field, filter = QdrantIndex.field, QdrantIndex.filter

    def __init__(self, site):
        self._file, self._points = site.folder / "points.jsonl", {}
        self.remove()

    def options(self):
        return "command = ['cat', 'points.jsonl']"

    def put(self, payloads, vector=(0.25, 0.5)):
        self._points |= {
            point_id: payload | {"id": point_id, "embedding": vector} for point_id, payload in payloads.items()
        }
        self.remove()

    def remove(self, *ids):
        self._points = {point_id: point for point_id, point in self._points.items() if point_id not in ids}
        self._file.write_text("".join(json.dumps(point) + "\n" for point in self._points.values()))


def mirror_config(index, code="notes", key="doc", version=None, text=None, extra=""):
    """A registry's `mirror`. `version` and `text` each name both the row's column and the point's field."""
    options = [index.options(), f"key = {[index.field(part) for part in key.split()]}" if key else "", extra]
    for option, name in (("version", version), ("text", text)):
        if name:
            options.append(f"{option} = {{ column = '{name}', mirror = '{index.field(name)}' }}")
    return f"registry.{code}.mirror = {{ {', '.join(filter(None, options))} }}\n"


@contextmanager
def _on_a_server(monkeypatch):
    if url := os.environ.get("QDRANT_TEST_URL"):
        api_key = os.environ.get("QDRANT_TEST_API_KEY")
        monkeypatch.setenv("QDRANT_API_KEY", api_key or "")
        index = QdrantIndex(url, url=url, api_key=api_key)
        yield index
        with index.client() as client:
            client.delete_collection(index.name)
    else:
        with serving(QdrantStandIn()) as url:
            yield QdrantIndex(url, url=url)


@pytest.fixture
def folder_index(site):
    return QdrantIndex("vectors", path=str(site.folder / "vectors"))


@pytest.fixture
def server_index(monkeypatch):
    with _on_a_server(monkeypatch) as index:
        yield index


@pytest.fixture
def table_index(site):
    return TableIndex(site)


@pytest.fixture
def other_index(new_site, monkeypatch):
    """A table in another database."""
    other = new_site()
    monkeypatch.setenv("VECTORS_URL", other.url)
    index = TableIndex(other, "VECTORS_URL")
    index.site = other
    return index


@pytest.fixture
def stand_in():
    """The stand-in, with its collection as `index`, for tests that need a server to misbehave."""
    server = QdrantStandIn()
    with serving(server) as url:
        server.index = QdrantIndex(url, url=url)
        server.requests.clear()
        yield server


@pytest.fixture(params=["folder", "server", "table", "other", "command"])
def index(request, site):
    if request.param == "command":
        return CommandIndex(site)
    return request.getfixturevalue(f"{request.param}_index")


@pytest.fixture(params=["folder", "server"])
def qdrant(request):
    return request.getfixturevalue(f"{request.param}_index")
