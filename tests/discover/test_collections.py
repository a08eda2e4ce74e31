"""`init` on Qdrant collections that each hold some rows of one table."""

from qdrant_client import models

from tests.support.index_discovery import init
from tests.support.mirrors import VECTORS
from tests.support.site import found


def fill(site, folder_index, collections):
    site.sql("CREATE TABLE posts AS SELECT generate_series(1, 20) id; ALTER TABLE posts ADD PRIMARY KEY (id)")
    with folder_index.client() as client:
        for name, payloads in collections.items():
            client.create_collection(name, VECTORS)
            points = [models.PointStruct(id=100 + n, vector={}, payload=each) for n, each in enumerate(payloads)]
            client.upsert(name, points)


def posts(first, last):
    return [{"post_id": n} for n in range(first, last + 1)]


def test_numbered_collections_get_a_glob_that_leaves_out_their_neighbour(site, folder_index):
    fill(site, folder_index, {"kb_1": posts(1, 14), "kb_2": posts(15, 20), "kb_settings": [{"theme": "dark"}]})
    [mirror] = init(site, str(site.folder / "vectors"))["posts"]
    assert mirror["collection"] == "kb_[0-9]*"
    site.sql("DELETE FROM posts WHERE id = 17")
    assert found(site.check()) == {"ghost:posts": ["17"]}


def test_a_collection_with_only_its_share_of_the_rows_is_no_mirror_of_them_all(site, folder_index):
    fill(site, folder_index, {"acme": posts(1, 14), "globex": posts(15, 20), "settings": [{"theme": "dark"}]})
    assert init(site, str(site.folder / "vectors")) == {}
    assert any("Only 70% of the rows have a point" in note for note in site.draft.attention)
