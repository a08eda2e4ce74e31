import pytest
from qdrant_client import models

from stocktake.cleanup.journal import Journal
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.qdrant.write import QdrantEditor
from stocktake.integrations.table.write import TableEditor
from tests.support.mirrors import TableIndex, mirror_config, qdrant_error
from tests.support.site import found

NOTES = "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1);"
POINTS = {0: {"doc": 8, "text": "é"}, 1: {"doc": 1}, 2: {"doc": "8"}, 3: {"doc": 9}, 4: {}, 5: {"doc": [1, 9]}}
GHOSTS = ("ghost:notes", "delete_points")


def haunt(site, index, plan):
    site.sql(NOTES)
    index.put(POINTS)
    site.configure(mirror_config(index))
    plan.propose(*GHOSTS)
    return index.contents()


@pytest.fixture
def before(site, index, plan):
    return haunt(site, index, plan)


@pytest.fixture
def editor(index):
    return TableEditor if isinstance(index, TableIndex) else QdrantEditor


def test_only_keyed_ghosts_go_and_undo_brings_them_back_whole(site, index, plan, before):
    assert (plan.apply(), set(index.contents())) == ({"8": "done", "9": "done"}, {1, 4, 5})
    assert found(site.check()) == {"ghost:notes": ["point:4"]}
    with pytest.raises(Refused, match="no key"):
        type(plan)(site, None).propose(*GHOSTS)
    site.configure("[registry.notes]")
    assert (plan.undo(), index.contents()) == ({"8": "restored", "9": "restored"}, before)


@pytest.mark.usefixtures("before")
def test_what_changed_since_the_plan_stays(site, index, plan):
    site.sql("INSERT INTO notes VALUES (9)")
    index.put({0: {"doc": 1}, 6: {"doc": 8}})
    assert (plan.apply(), set(index.contents())) == ({"8": "done", "9": "skipped"}, {0, 1, 3, 4, 5, 6})


def test_a_row_that_comes_back_during_the_delete_keeps_its_points(site, index, plan, before):
    plan.after(Journal, "intend", lambda: site.sql("INSERT INTO notes VALUES (8)"))
    del before[3]
    assert (plan.apply(), index.contents()) == ({"8": "skipped", "9": "done"}, before)


@pytest.mark.parametrize("index", ["server", "table"], indirect=True)
@pytest.mark.usefixtures("before")
def test_a_point_that_is_written_during_the_delete_stays(index, plan):
    plan.after(Journal, "intend", lambda: index.put({3: {"doc": 1}}))
    assert (plan.apply(), set(index.contents())) == ({"8": "done", "9": "skipped"}, {1, 3, 4, 5})


@pytest.mark.parametrize("step", ["intend", "remove"])
def test_a_killed_worker_loses_nothing(index, plan, before, editor, step):
    plan.apply_and_die_after(Journal if step == "intend" else editor, step)
    assert (plan.work(), set(index.contents())) == ({"8": "done", "9": "done"}, {1, 4, 5})
    plan.undo()
    assert index.contents() == before


def test_a_row_that_comes_back_after_a_kill_gets_its_points_again(site, index, plan, before, editor):
    plan.apply_and_die_after(editor, "remove")
    site.sql("INSERT INTO notes VALUES (8), (9)")
    assert (plan.work(), index.contents()) == ({"8": "skipped", "9": "skipped"}, before)


def test_undo_overwrites_nothing_newer(index, plan, before):
    plan.apply()
    index.put({0: {"doc": 1}}, vector=(1, 2))
    assert (plan.undo(), index.contents()) == ({"8": "done", "9": "restored"}, before | {0: ({"doc": 1}, [1, 2])})


def test_a_registry_that_now_shares_the_mirror_keeps_its_points(site, index, plan, before):
    site.configure(mirror_config(index) + mirror_config(index, "pages"))
    site.sql("CREATE TABLE pages (id int PRIMARY KEY); INSERT INTO pages VALUES (8), (9)")
    assert (plan.apply(), index.contents()) == ({"8": "skipped", "9": "skipped"}, before)


def test_a_failed_delete_is_tried_again(site, stand_in, plan):
    before = haunt(site, stand_in.index, plan)
    stand_in.intercept = lambda route, *_: route.endswith("delete") and qdrant_error(500, "no")
    with pytest.raises(Unreadable):
        plan.apply()
    assert stand_in.index.contents() == before
    stand_in.intercept = lambda *_: None
    assert plan.work() == {"8": "done", "9": "done"}


def test_emptying_most_of_a_mirror_needs_consent(site, table_index, plan):
    site.sql(NOTES)
    table_index.put({n: {"doc": n} for n in range(13)})
    site.configure(mirror_config(table_index))
    plan.propose(*GHOSTS)
    with pytest.raises(Refused, match="allow-large"):
        plan.approve()


def test_every_kind_of_vector_is_restored(site, folder_index, plan):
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
    site.configure(f"registry.notes.mirror = {{ {folder_index.options('rich')} }}")
    plan.propose(*GHOSTS)
    assert plan.apply() == dict.fromkeys(map(str, ids), "done")
    plan.undo()
    with folder_index.client() as client:
        assert client.retrieve("rich", ids, with_vectors=True) == before


def test_a_table_row_is_restored_exactly(site, plan):
    site.sql(f"ALTER DATABASE {site.database} SET extra_float_digits = 0;")
    site.sql(
        NOTES
        + r"""
        CREATE TABLE "100% chunks" (doc numeric, n int GENERATED ALWAYS AS IDENTITY, v float8[], raw bytea, j json,
                             twice int GENERATED ALWAYS AS (n * 2) STORED, nothing text, PRIMARY KEY (doc, n));
        INSERT INTO "100% chunks" (doc, v, raw, j) VALUES (9.5, '{0.30000000000000004,NaN}', '\x00ff', 'null')"""
    )
    site.configure("registry.notes.mirror = { table = '100% chunks', key = 'doc' }")
    everything = 'SET extra_float_digits = 3; SELECT chunk::text FROM "100% chunks" chunk'
    before = site.sql(everything)
    plan.propose(*GHOSTS)
    assert (plan.apply(), site.sql(everything)) == ({"9.5": "done"}, [])
    assert (plan.undo(), site.sql(everything)) == ({"9.5": "restored"}, before)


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
def test_a_table_whose_delete_could_not_be_undone_is_refused(site, table_index, plan, change, says):
    table_index.put(POINTS)
    site.sql(NOTES + change)
    site.configure(mirror_config(table_index))
    with pytest.raises(Refused, match=says):
        plan.propose(*GHOSTS)


def test_a_table_that_is_its_own_mirror_is_refused(site, plan):
    site.sql(NOTES)
    site.configure("registry.notes.mirror = { table = 'notes', where = 'false' }")
    with pytest.raises(Refused, match="its own mirror"):
        plan.propose(*GHOSTS)
