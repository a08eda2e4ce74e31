import json

import pytest
from qdrant_client import models

from stocktake.cleanup.execute import Journal
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.qdrant.write import QdrantWriter
from stocktake.integrations.table.write import TableWriter
from tests.support.jobs import after
from tests.support.mirrors import TableIndex, mirror_config, qdrant_error
from tests.support.site import found

NOTES = "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1);"
POINTS = {0: {"doc": 8, "text": "é"}, 1: {"doc": 1}, 2: {"doc": "8"}, 3: {"doc": 9}, 4: {}, 5: {"doc": [1, 9]}}
RECORDS = """
CREATE TABLE upsertion_record (
    uuid serial PRIMARY KEY, key varchar, namespace varchar, group_id varchar, updated_at float8);
INSERT INTO upsertion_record (key, namespace) SELECT n, 'kb' FROM generate_series(0, 3) n"""
PLAN = 1  # each test has a store of its own


@pytest.fixture(params=["folder", "server", "table", "other"])
def index(request):
    return request.getfixturevalue(f"{request.param}_index")


@pytest.fixture
def propose(site, cleanup):
    def scan_and_propose(config):
        site.configure(config)
        site.scan()
        return cleanup.propose("ghost:notes", "delete_points", "**")

    return scan_and_propose


def haunt(site, index, propose, points=POINTS, **options):
    """Propose a plan for these points, and return what the index then holds."""
    site.sql(NOTES)
    index.put(points)
    propose(mirror_config(index, **options))
    return index.contents()


@pytest.fixture
def before(site, index, propose):
    return haunt(site, index, propose)


@pytest.fixture
def writer(index):
    return TableWriter if isinstance(index, TableIndex) else QdrantWriter


def test_only_keyed_ghosts_go_and_undo_brings_them_back_whole(site, index, cleanup, before):
    cleanup.apply()
    assert cleanup.states(PLAN) == {"8": "done", "9": "done"}
    assert set(index.contents()) == {1, 4, 5}
    assert found(site.check()) == {"ghost:notes": ["point:4"]}
    with pytest.raises(Refused, match="no key"):
        cleanup.propose("ghost:notes", "delete_points", "**")
    site.configure("[registry.notes]")
    cleanup.undo(PLAN)
    assert cleanup.states(PLAN) == {"8": "restored", "9": "restored"}
    assert index.contents() == before


@pytest.mark.usefixtures("before")
def test_what_changed_since_the_plan_stays(site, index, cleanup):
    site.sql("INSERT INTO notes VALUES (9)")
    index.put({0: {"doc": 1}, 6: {"doc": 8}})
    cleanup.apply()
    assert cleanup.states(PLAN) == {"8": "done", "9": "skipped"}
    assert set(index.contents()) == {0, 1, 3, 4, 5, 6}


def test_a_row_that_comes_back_during_the_delete_keeps_its_points(site, index, cleanup, before, monkeypatch):
    after(monkeypatch, Journal, "intend", lambda: site.sql("INSERT INTO notes VALUES (8)"))
    cleanup.apply()
    del before[3]
    assert cleanup.states(PLAN) == {"8": "skipped", "9": "done"}
    assert index.contents() == before


@pytest.mark.parametrize("index", ["server", "table"], indirect=True)
@pytest.mark.usefixtures("before")
def test_a_point_that_is_written_during_the_delete_stays(index, cleanup, monkeypatch):
    after(monkeypatch, Journal, "intend", lambda: index.put({3: {"doc": 1}}))
    cleanup.apply()
    assert cleanup.states(PLAN) == {"8": "done", "9": "skipped"}
    assert set(index.contents()) == {1, 3, 4, 5}


@pytest.mark.parametrize("step", ["intend", "remove"])
def test_a_killed_worker_loses_nothing(site, index, cleanup, before, writer, step):
    site.sql(RECORDS)
    cleanup.apply_and_die_after(Journal if step == "intend" else writer, step)
    cleanup.resume(PLAN)
    assert set(index.contents()) == {1, 4, 5}
    assert site.column("SELECT key FROM upsertion_record") == ["1"]
    cleanup.undo(PLAN)
    assert index.contents() == before
    assert site.column("SELECT key FROM upsertion_record ORDER BY 1") == ["0", "1", "2", "3"]


def test_a_row_that_comes_back_after_a_kill_gets_its_points_again(site, index, cleanup, before, writer):
    cleanup.apply_and_die_after(writer, "remove")
    site.sql("INSERT INTO notes VALUES (8), (9)")
    cleanup.resume(PLAN)
    assert cleanup.states(PLAN) == {"8": "skipped", "9": "skipped"}
    assert index.contents() == before


def test_undo_overwrites_nothing_newer(index, cleanup, before):
    cleanup.apply()
    index.put({0: {"doc": 1}}, vector=(1, 2))
    cleanup.undo(PLAN)
    assert cleanup.states(PLAN) == {"8": "done", "9": "restored"}
    assert index.contents() == before | {0: ({"doc": 1}, [1, 2])}


@pytest.mark.parametrize(
    "again", [{7: {"doc": 8}}, {0: {"doc": 8, "text": "new"}}, {2: POINTS[2]}], ids=["new id", "old id", "old chunk"]
)
@pytest.mark.usefixtures("before")
def test_undo_leaves_alone_a_row_that_was_indexed_again(index, cleanup, again):
    cleanup.apply()
    index.put(again)
    cleanup.undo(PLAN)
    assert cleanup.states(PLAN) == {"8": "done", "9": "restored"}
    assert set(index.contents()) == {1, 3, 4, 5, *again}


def test_a_registry_that_now_shares_the_mirror_keeps_its_points(site, index, cleanup, before):
    site.configure(mirror_config(index) + mirror_config(index, "pages"))
    site.sql("CREATE TABLE pages (id int PRIMARY KEY); INSERT INTO pages VALUES (8), (9)")
    cleanup.apply()
    assert index.contents() == before


def test_what_a_filter_leaves_out_is_not_deleted(site, index, cleanup, propose):
    keys = [("a", "n/8"), ("a", "n/8"), ("b", "n/8"), ("a", "n/None"), ("a", "8")]
    points = {n: {"kb": kb, "doc": doc} for n, (kb, doc) in enumerate(keys)}
    haunt(site, index, propose, points, extra=f"strip_prefix = 'n/', {index.filter('kb', 'a')}")
    index.put({1: {"kb": "b", "doc": "n/8"}})
    cleanup.apply()
    assert set(index.contents()) == {1, 2, 3, 4}
    cleanup.undo(PLAN)
    assert set(index.contents()) == {0, 1, 2, 3, 4}


def test_a_ghost_without_its_vector_goes_and_comes_back(site, index, cleanup, propose):
    index.put({7: {"doc": 8}}, vector=None)
    before = haunt(site, index, propose, extra=f"vector = '{index.vector}'")
    cleanup.apply()
    assert set(index.contents()) == {1, 4, 5}
    cleanup.undo(PLAN)
    assert index.contents() == before


def test_a_plan_is_as_large_as_its_points(site, table_index, cleanup, propose):
    haunt(site, table_index, propose, {n: {"doc": 1 if n < 20 else 8} for n in range(31)})
    with pytest.raises(Refused, match="11"):
        cleanup.approve()


def test_a_stored_plan_without_the_newer_options_still_works(site, table_index, cleanup, propose):
    before = haunt(site, table_index, propose)
    target = dict.fromkeys(("qdrant", "collection", "where", "rows_where", "call"))
    target |= {"table": "embeddings", "api_key_env": "QDRANT_API_KEY", "key": "payload.doc", "rows": "public.notes"}
    site.sql("UPDATE stocktake.plans SET target = %s", [json.dumps(target)])
    cleanup.apply()
    assert set(table_index.contents()) == {1, 4, 5}
    site.sql("UPDATE stocktake.plan_units SET saved = saved - 'records' - 'is_complete'")
    cleanup.undo(PLAN)
    assert table_index.contents() == before


def test_a_plan_stays_with_the_database_that_it_was_made_for(
    site, other_index, new_site, cleanup, propose, monkeypatch
):
    before = haunt(site, other_index, propose)
    copy = TableIndex(copy_site := new_site())
    copy.put(POINTS)
    monkeypatch.setenv("VECTORS_URL", copy_site.url)
    cleanup.apply()
    assert cleanup.status(PLAN) == "failed"
    assert copy.contents() == before


def test_records_of_another_index_stay(site, other_index, cleanup, propose):
    other_index.site.sql(RECORDS.replace("'kb'", "'pg/embeddings'"))
    other_index.site.sql("INSERT INTO upsertion_record (key, namespace) VALUES ('3', 'qdrant/other')")
    haunt(site, other_index, propose)
    cleanup.apply()
    left = other_index.site.sql("SELECT key, namespace FROM upsertion_record ORDER BY 1")
    assert left == [("1", "pg/embeddings"), ("3", "qdrant/other")]


class TestAServerThatRefuses:
    def test_a_failed_delete_is_tried_again(self, site, stand_in, cleanup, propose):
        before = haunt(site, stand_in.index, propose)
        stand_in.intercept = lambda route, *_: route.endswith("delete") and qdrant_error(500, "no")
        with pytest.raises(Unreadable):
            cleanup.apply()
        assert stand_in.index.contents() == before
        stand_in.intercept = lambda *_: None
        cleanup.resume(PLAN)
        assert cleanup.states(PLAN) == {"8": "done", "9": "done"}

    @pytest.fixture
    def deleted(self, site, stand_in, cleanup, propose, monkeypatch):
        monkeypatch.setattr("stocktake.integrations.qdrant.server.RETRY_PAUSES", ())
        before = haunt(site, stand_in.index, propose, {n: {"doc": 8 + n // 9, "text": "x" * 500} for n in range(10)})
        cleanup.apply()
        return before

    def refuse(self, stand_in, status, holds):
        stand_in.intercept = lambda route, _, body: (
            route == "PUT collections/points" and holds(body["points"]) and qdrant_error(status, "no")
        )

    @pytest.mark.parametrize("status", [400, 413])
    def test_an_undo_keeps_to_a_cap_on_requests(self, stand_in, cleanup, deleted, status):
        self.refuse(stand_in, status, lambda points: len(points) > 2)
        cleanup.undo(PLAN)
        assert stand_in.index.contents() == deleted

    def test_requests_are_bounded_in_bytes(self, stand_in, cleanup, deleted, monkeypatch):
        monkeypatch.setattr("stocktake.integrations.qdrant.write._PAGE_BYTES", 2000)
        self.refuse(stand_in, 500, lambda points: len(json.dumps(points)) > 2000)
        cleanup.undo(PLAN)
        assert stand_in.index.contents() == deleted

    @pytest.mark.usefixtures("deleted")
    def test_a_refused_key_spares_the_later_ones(self, stand_in, cleanup):
        self.refuse(stand_in, 400, lambda points: points[0]["payload"]["doc"] == 8)
        cleanup.undo(PLAN)
        assert cleanup.states(PLAN) == {"8": "done", "9": "restored"}

    def test_an_undo_that_broke_off_in_a_key_goes_on(self, stand_in, cleanup, deleted, monkeypatch):
        monkeypatch.setattr("stocktake.integrations.qdrant.write._PAGE_POINTS", 2)
        self.refuse(stand_in, 500, lambda points: points[0]["id"] == 4)
        with pytest.raises(Unreadable):
            cleanup.undo(PLAN)
        assert cleanup.states(PLAN) == {"8": "done", "9": "restored"}
        stand_in.intercept = lambda *_: None
        cleanup.resume(PLAN)
        assert stand_in.index.contents() == deleted


def test_every_kind_of_vector_is_restored(site, folder_index, cleanup, propose):
    dot = {"size": 2, "distance": models.Distance.DOT}
    several = models.MultiVectorConfig(comparator=models.MultiVectorComparator.MAX_SIM)
    dense = {"dense": models.VectorParams(**dot), "multi": models.VectorParams(**dot, multivector_config=several)}
    vectors = {
        "dense": [0.1, 1e-9],
        "multi": [[1, 2], [3, 4]],
        "sparse": models.SparseVector(indices=[7], values=[0.3]),
    }
    ids = ["c9a52f54-99c2-d5b7-bd1f-61da14ebe68d", 2**63 + 5]
    with folder_index.client() as client:
        client.create_collection("rich", dense, sparse_vectors_config={"sparse": models.SparseVectorParams()})
        client.upsert("rich", [models.PointStruct(id=ids[0], vector=vectors, payload={"text": "a\0b"})])
        client.upsert("rich", [models.PointStruct(id=ids[1], vector={})])
        before = client.retrieve("rich", ids, with_vectors=True)
    site.sql(NOTES)
    site.sql("ALTER TABLE notes ALTER id TYPE text")
    propose(f"registry.notes.mirror = {{ {folder_index.options('rich')} }}")
    assert cleanup.states(cleanup.apply()) == dict.fromkeys(map(str, ids), "done")
    cleanup.undo(PLAN)
    with folder_index.client() as client:
        assert client.retrieve("rich", ids, with_vectors=True) == before


def test_a_table_row_is_restored_exactly(site, cleanup, propose):
    site.sql(f"ALTER DATABASE {site.database} SET extra_float_digits = 0;")
    site.sql(
        NOTES
        + r"""
        CREATE TABLE "100% chunks" (doc numeric, n int GENERATED ALWAYS AS IDENTITY, v float8[], raw bytea, j json,
                             twice int GENERATED ALWAYS AS (n * 2) STORED, nothing text, PRIMARY KEY (doc, n));
        INSERT INTO "100% chunks" (doc, v, raw, j) VALUES (9.5, '{0.30000000000000004,NaN}', '\x00ff', 'null')"""
    )
    site.sql("ALTER TABLE notes ALTER id TYPE numeric")
    everything = 'SET extra_float_digits = 3; SELECT chunk::text FROM "100% chunks" chunk'
    before = site.sql(everything)
    cleanup.apply(propose("registry.notes.mirror = { table = '100% chunks', key = 'doc' }"))
    assert site.sql(everything) == []
    cleanup.undo(PLAN)
    assert site.sql(everything) == before


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("ALTER TABLE embeddings DROP CONSTRAINT embeddings_pkey", "no primary key"),
        ("CREATE TABLE votes (point int REFERENCES embeddings ON DELETE CASCADE)", "foreign key"),
        ("CREATE TABLE heirs () INHERITS (embeddings)", "inherit"),
        ("CREATE RULE keep AS ON DELETE TO embeddings DO INSTEAD NOTHING", "rule"),
        (
            "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';"
            "CREATE TRIGGER t AFTER DELETE ON embeddings EXECUTE FUNCTION f()",
            "trigger",
        ),
        ("ALTER TABLE embeddings RENAME TO e; CREATE VIEW embeddings AS TABLE e", "view"),
    ],
)
def test_a_table_whose_delete_could_not_be_undone_is_refused(site, table_index, propose, change, says):
    table_index.put(POINTS)
    site.sql(NOTES + change)
    with pytest.raises(Refused, match=says):
        propose(mirror_config(table_index))


def test_a_table_that_is_its_own_mirror_is_refused(site, propose):
    site.sql(NOTES)
    with pytest.raises(Refused, match="its own mirror"):
        propose("registry.notes.mirror = { table = 'notes', where = 'false' }")
