"""Indexes that the real libraries write, found by `init` and checked with no editing."""

import uuid
from contextlib import closing

import pytest
from qdrant_client import QdrantClient, models

from tests.support.index_discovery import init
from tests.support.site import found

pytestmark = pytest.mark.slow
SITE = r"""
CREATE TABLE documents (id serial PRIMARY KEY, body text);
INSERT INTO documents (body)
    SELECT string_agg(format('Part %s of  document %s says a few things. It goes on.', part, n), E'\n\n' ORDER BY part)
    FROM generate_series(1, 12) n, generate_series(1, 4) part GROUP BY n ORDER BY n;
CREATE TABLE tags (id serial PRIMARY KEY); INSERT INTO tags SELECT generate_series(1, 12)"""
DAMAGE = """
DELETE FROM documents WHERE id = 3; UPDATE documents SET body = replace(body, 'few', 'great many') WHERE id = 6;
INSERT INTO documents (body) VALUES ('New.')"""
FAULTS = {"ghost:documents": ["3"], "unindexed:documents": ["13"], "stale_index:documents": ["6", "8"]}


@pytest.fixture(autouse=True)
def offline(site, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.chdir(site.folder)
    site.sql(SITE)


def check_and_repair(site, cleanup):
    site.sql(DAMAGE)
    assert found(cleanup.scan()) == FAULTS
    plan = cleanup.apply(cleanup.propose("ghost:documents", "delete_points", "**"))
    assert "ghost:documents" not in found(site.check())
    cleanup.undo(plan)
    assert found(site.check()) == FAULTS


def test_langchain_on_qdrant(site, cleanup):
    from langchain_core.documents import Document
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_qdrant import QdrantVectorStore

    def add(where):
        with closing(QdrantClient(path="vectors")) as client:
            if not client.collection_exists("kb"):
                client.create_collection("kb", models.VectorParams(size=8, distance=models.Distance.COSINE))
            chunks = site.sql(f"SELECT id, string_to_table(body, E'\\n\\n') FROM documents WHERE {where}")
            documents = [Document(chunk, metadata={"source": f"documents/{n}"}) for n, chunk in chunks]
            QdrantVectorStore(client, "kb", DeterministicFakeEmbedding(size=8)).add_documents(documents)

    add("true")
    [mirror] = init(site, "vectors")["documents"]
    assert mirror["text"] == {"column": "body", "mirror": "page_content"}
    assert found(site.check()) == {}
    add("id = 8")
    check_and_repair(site, cleanup)


def test_llamaindex_on_qdrant(site, cleanup):
    from llama_index.core import Document, MockEmbedding
    from llama_index.core.ingestion import IngestionPipeline
    from llama_index.core.node_parser import TokenTextSplitter
    from llama_index.core.schema import TextNode
    from llama_index.vector_stores.qdrant import QdrantVectorStore

    # With a tokenizer of our own, the splitter downloads nothing.
    splitter = TokenTextSplitter(chunk_size=20, chunk_overlap=5, tokenizer=str.split)

    def add(where, *nodes):
        with closing(QdrantClient(path="vectors")) as client:
            store = QdrantVectorStore("kb", client)
            documents = [Document(id_=str(n), text=body) for n, body in site.sql("TABLE documents") if where(n)]
            pipeline = IngestionPipeline(transformations=[splitter, MockEmbedding(8)], disable_cache=True)
            store.add([*pipeline.run(documents=documents), *nodes])

    add(lambda _: True)
    [mirror] = init(site, "vectors")["documents"]
    assert mirror["key"] == "ref_doc_id"
    assert mirror["text"] == {"column": "body", "mirror": "_node_content.text"}
    assert found(site.check()) == {}
    add(lambda n: n == 8)
    check_and_repair(site, cleanup)
    node = TextNode(id_=str(uuid.UUID(int=1)), text="No source.", embedding=[1.0] * 8)
    add(lambda _: False, node)
    assert found(site.check())["ghost:documents"] == ["3", f"point:{node.id_}"]


def test_pgvector(site, cleanup):
    if not site.sql("SELECT name FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this PostgreSQL has no pgvector")
    site.sql(r"""
        CREATE EXTENSION vector;
        CREATE TABLE chunks (
            id bigserial PRIMARY KEY, parent int, content text, v vector(3), h halfvec(2), s sparsevec(9));
        CREATE INDEX ON chunks USING hnsw (v vector_cosine_ops);
        INSERT INTO chunks (parent, content, v, h, s)
            SELECT id, string_to_table(body, E'\n\n'), ARRAY[0.1, 1e-9, id / 3.0]::vector, '[0.1,2]', '{2:0.3}/9'
            FROM documents""")
    assert init(site)["documents"][0]["vector"] == "v"
    site.sql("INSERT INTO chunks (parent, content, v) SELECT parent, content, v FROM chunks WHERE parent = 8")
    before = site.sql("SELECT chunks::text FROM chunks ORDER BY id")
    check_and_repair(site, cleanup)
    assert site.sql("SELECT chunks::text FROM chunks ORDER BY id") == before
