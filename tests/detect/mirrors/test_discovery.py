"""`init` finds indexes. Each site is healthy afterwards, and then has exactly the faults that are planted."""

import uuid

import pytest
from qdrant_client import models

from stocktake.core.errors import ConfigError
from tests.support.index_discovery import LANGCHAIN, init
from tests.support.mirrors import VECTORS
from tests.support.site import found

TABLES = """
CREATE TABLE posts (id serial PRIMARY KEY, slug text UNIQUE, status text DEFAULT 'published', body text);
INSERT INTO posts (slug, body) SELECT 'post-' || md5(n::text), format('Post %s says one thing.|And post %s ends.', n, n)
    FROM generate_series(1, 20) n;
CREATE TABLE answers (id serial PRIMARY KEY, body text);
INSERT INTO answers (body) SELECT format('The answer is %s, as always.', n) FROM generate_series(1, 20) n;
CREATE TABLE users (id serial PRIMARY KEY); INSERT INTO users SELECT generate_series(1, 20);
"""
POST_CHUNKS = "FROM posts, string_to_table(body, '|') chunk"


def expect_healthy_and_then_damaged(site, deleted="3", edited="6"):
    assert found(site.check()) == {}
    site.sql("DELETE FROM posts WHERE id = 3; UPDATE posts SET body = 'Other words.' WHERE id = 6")
    assert found(site.check()) == {"ghost:posts": [deleted], "stale_index:posts": [edited]}


@pytest.mark.parametrize(
    "fill",
    [
        f"SELECT put('a', id::text, chunk) {POST_CHUNKS}; SELECT put('it''s', id::text, body) FROM answers",
        f"SELECT put('a', 'p/' || id, chunk) {POST_CHUNKS}; SELECT put('a', 'q/' || id, body) FROM answers",
        f"SELECT put('user' || id % 3, 'https://example.org/?p=' || id, chunk) {POST_CHUNKS}",
        f"SELECT put('a', 'p:' || id, chunk) {POST_CHUNKS}; SELECT put('a', md5(body) || '.pdf', 'A b') FROM answers",
    ],
    ids=["a collection for each table", "one for both", "several for one", "files among the rows"],
)
def test_langchain_collections(site, fill):
    site.sql(TABLES + LANGCHAIN + fill)
    assert "users" not in init(site)
    expect_healthy_and_then_damaged(site)


def test_two_collections_of_the_same_rows_get_names(site):
    site.sql(TABLES + LANGCHAIN + f"SELECT put('old', id::text, chunk), put('new one', id::text, chunk) {POST_CHUNKS}")
    assert [mirror["name"] for mirror in init(site)["posts"]] == ["new_one", "old"]
    assert found(site.check()) == {}


def test_llamaindex_nodes_without_a_source_are_left_out(site):
    site.sql(f"""{TABLES}
        CREATE TABLE data_kb (
            id bigserial PRIMARY KEY, text varchar, metadata_ json, node_id varchar, embedding real[]);
        INSERT INTO data_kb (text, metadata_, embedding)
            SELECT chunk, json_build_object('ref_doc_id', slug, 'doc_id', slug, 'page', id), '{{1}}'::real[]
            {POST_CHUNKS}
            UNION ALL SELECT 'A summary', '{{"ref_doc_id": "None"}}', '{{1}}'""")
    slugs = site.column("SELECT slug FROM posts WHERE id IN (3, 6) ORDER BY id")
    assert init(site)["posts"][0]["key"] == "metadata_.ref_doc_id"
    expect_healthy_and_then_damaged(site, *slugs)


def test_a_field_that_names_the_table_becomes_a_filter(site):
    site.sql(f"""{TABLES}
        CREATE TABLE embeddings AS SELECT 'Post' owner_type, id owner_id, chunk, '{{1}}'::real[] embedding {POST_CHUNKS}
            UNION ALL SELECT 'Answer', id, body, '{{1}}' FROM answers""")
    assert init(site)["answers"][0]["filter"] == "owner_type = 'Answer'"
    expect_healthy_and_then_damaged(site)


def test_a_damaged_index_of_one_status_comes_out_right(site, folder_index, monkeypatch):
    site.sql(TABLES + "UPDATE posts SET status = CASE id WHEN 12 THEN 'archived' ELSE 'draft' END WHERE id > 11")
    folder_index.put({n: {"meta": {"post_id": n, "user_id": 1 + n % 2}, "page": n % 3} for n in (*range(2, 14), 99)})
    monkeypatch.chdir(site.folder)
    [mirror] = init(site, "vectors")["posts"]
    assert mirror["where"] == "status = 'published'"
    assert found(site.check()) == {"ghost:posts": ["12", "13", "99"], "unindexed:posts": ["1"]}


def test_a_server_with_a_composite_key(site, server_index):
    site.sql("CREATE TABLE pages (site int, lang text, PRIMARY KEY (site, lang))")
    site.sql("INSERT INTO pages VALUES (1, 'en'), (1, 'de')")
    server_index.put({1: {"m": {"site": 1, "lang": "en"}}, 2: {"m": {"site": 1, "lang": "de"}}})
    assert init(site, server_index.place)["pages"][0]["key"] == ["m.site", "m.lang"]


def test_text_that_the_indexer_rewrites_is_not_compared(site):
    site.sql(f"""{TABLES}
        CREATE TABLE chunks (id serial PRIMARY KEY, parent int REFERENCES posts, content text, embedding float8[]);
        INSERT INTO chunks (parent, content, embedding) SELECT id, 'Title: ' || chunk, '{{1}}' {POST_CHUNKS}""")
    assert init(site) == {"posts": [{"table": "chunks", "key": "parent", "vector": "embedding"}]}
    assert found(site.check()) == {}


@pytest.mark.parametrize("column", ["n", "user_id"])
def test_numbers_alone_prove_nothing_and_neither_does_an_owner(site, column):
    site.sql(TABLES + f"CREATE TABLE vectors AS SELECT id {column}, '{{1}}'::real[] embedding FROM users")
    assert init(site) == {}
    assert "vectors may mirror" in site.draft.attention[0]


def test_rows_with_vectors_of_their_own_are_no_index_of_their_parents(site):
    site.sql(f"""{TABLES}
        CREATE TABLE products (id serial PRIMARY KEY, user_id int REFERENCES users, deleted_at date, embedding real[]);
        INSERT INTO products (user_id, embedding) SELECT id, '{{1}}' FROM users;
        UPDATE products SET deleted_at = now(), embedding = NULL WHERE id > 17;
        UPDATE products SET embedding = NULL WHERE id = 2""")
    assert init(site) == {"products": [{"table": "products", "vector": "embedding", "where": "deleted_at IS NULL"}]}
    assert found(site.check()) == {"unindexed:products": ["2"]}


@pytest.mark.parametrize(("place", "says"), [("typo", "does not exist"), ("http://me:hunter2@db", "takes no password")])
def test_a_wrong_qdrant_is_named(site, place, says):
    site.sql(TABLES)
    with pytest.raises(ConfigError, match=f"--qdrant.*{says}"):
        init(site, place)


def test_points_that_name_their_rows_by_a_value_inside_json(site, folder_index):
    site.sql("""
        CREATE TABLE kb_documents (key text PRIMARY KEY, data jsonb);
        INSERT INTO kb_documents SELECT 'laws__' || n, jsonb_build_object('document_id', 'laws/' || n, 'title', 'A law')
        FROM generate_series(1, 8) n""")
    folder_index.put({n: {"document_id": f"laws/{n}"} for n in range(1, 9)})
    [mirror] = init(site, str(site.folder / "vectors"))["kb_documents"]
    assert (mirror["key"], mirror["on"]) == ("document_id", "data.document_id")
    site.sql("DELETE FROM kb_documents WHERE key = 'laws__3'")
    assert found(site.check()) == {"ghost:kb_documents": ["laws/3"]}


@pytest.mark.parametrize(
    ("names", "glob"),
    [
        (["set_acme_chunks", "set_atlas_chunks", "set_gone_chunks"], "set_*_chunks"),
        ([f"Index_{uuid.UUID(int=n)}_Node".replace("-", "_") for n in range(3)], "Index_*_Node"),
        ([str(uuid.UUID(int=n)) for n in range(3)], "?" * 36),
    ],
)
def test_a_collection_for_each_dataset_is_one_index(site, folder_index, names, glob):
    site.sql(TABLES)
    with folder_index.client() as client:
        for name, ids in zip(names, (range(1, 11), range(11, 21), [99]), strict=True):
            client.create_collection(name, VECTORS)
            client.upsert(name, [models.PointStruct(id=100 + n, vector={}, payload={"post_id": n}) for n in ids])
    [mirror] = init(site, str(site.folder / "vectors"))["posts"]
    assert mirror["collection"] == glob
    assert found(site.check()) == {"ghost:posts": ["99"]}
