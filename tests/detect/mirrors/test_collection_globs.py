"""A Qdrant `collection` that is a glob stands for all collections that fit it."""

import pytest
from qdrant_client import models

from tests.support.mirrors import VECTORS
from tests.support.site import found

NOTES = "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1), (2)"


@pytest.fixture
def parts(site, qdrant):
    """Three collections, whose points all have the id 1, and one that the glob does not fit."""
    site.sql(NOTES)
    with qdrant.client() as client:
        for name, doc in (("a", 1), ("b", 2), ("gone", 9)):
            client.create_collection(f"{qdrant.name}_{name}", VECTORS)
            point = models.PointStruct(id=1, vector={"dense": [1, 0]}, payload={"doc": doc})
            client.upsert(f"{qdrant.name}_{name}", [point])
    qdrant.put({1: {"doc": 77}})
    config = f"registry.notes.mirror = {{ {qdrant.options(qdrant.name + '_*')}, key = 'doc' }}\n"
    site.configure(config)
    return config


def docs_in(qdrant, name):
    with qdrant.client() as client:
        return [point.payload["doc"] for point in client.scroll(f"{qdrant.name}_{name}", limit=10)[0]]


def test_a_ghost_is_deleted_and_restored_in_its_own_collection(site, qdrant, parts, cleanup):
    [finding] = site.scan().findings
    assert list(finding.unit_set) == [("9", f"1 point in {qdrant.name}_gone: its row is absent")]
    plan = cleanup.apply(cleanup.propose("ghost:notes", "delete_points", "9"))
    assert [docs_in(qdrant, name) for name in ("a", "b", "gone")] == [[1], [2], []]
    cleanup.undo(plan)
    assert [docs_in(qdrant, name) for name in ("a", "b", "gone")] == [[1], [2], [9]]


def test_a_mirror_of_one_collection_protects_only_the_points_there(site, qdrant, parts):
    site.sql("CREATE TABLE faqs (id int PRIMARY KEY); INSERT INTO faqs VALUES (9), (2); DELETE FROM notes WHERE id = 2")
    site.configure(parts + f"registry.faqs.mirror = {{ {qdrant.options(qdrant.name + '_gone')}, key = 'doc' }}")
    assert found(site.check()) == {"ghost:notes": ["2"], "unindexed:faqs": ["2"]}


def test_a_glob_that_fits_nothing_is_not_an_empty_index(site, qdrant):
    site.sql(NOTES)
    site.configure(f"registry.notes.mirror = {{ {qdrant.options('no_such_*')}, key = 'doc' }}")
    assert list(found(site.check())) == ["unverifiable:notes"]
