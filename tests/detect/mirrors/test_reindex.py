import pytest

from stocktake.core.errors import Refused
from tests.support.mirrors import mirror_config

TABLES = """
CREATE TABLE notes (id int PRIMARY KEY, body text DEFAULT 'new'); INSERT INTO notes VALUES (1), (2), (3), (4), (5);
CREATE TABLE jobs (note int CHECK (note <> 9))"""
ASK = "reindex = 'INSERT INTO jobs VALUES (%(unit)s::int)'"


@pytest.fixture
def notes(site, table_index):
    site.sql(TABLES)
    table_index.put({1: {"doc": 1, "body": "new"}, 2: {"doc": 2, "body": "old"}})
    site.configure(mirror_config(table_index, text="body", extra=ASK))
    return site


def jobs(site):
    return site.column("SELECT note FROM jobs ORDER BY 1")


def test_the_indexer_is_asked_once_for_what_is_still_wrong(notes, table_index, cleanup):
    assert "--action reindex" in cleanup.scan().findings[0].next_action
    assert sorted(cleanup.pending()) == [("reindex", "stale_index:notes", 1), ("reindex", "unindexed:notes", 3)]
    plan = cleanup.propose("unindexed:notes", "reindex")
    notes.sql("DELETE FROM notes WHERE id = 3")
    table_index.put({4: {"doc": 4, "body": "new"}})
    cleanup.apply(plan)
    assert cleanup.states(plan) == {"3": "skipped", "4": "skipped", "5": "done"}
    cleanup.apply(cleanup.propose("stale_index:notes", "reindex"))
    cleanup.scan()
    assert jobs(notes) == [2, 5]
    assert cleanup.pending() == []
    assert cleanup.issues() == {"unindexed:notes": "open", "stale_index:notes": "open"}


def test_an_indexer_that_does_not_act_within_grace_is_reported(notes, table_index, cleanup):
    notes.configure(mirror_config(table_index, extra=f"{ASK}, grace = '0'"))
    cleanup.scan()
    cleanup.apply()
    assert cleanup.issues()["phantom_approval:notes"] == "open"


def test_a_row_that_the_site_refuses_fails_alone(notes, cleanup):
    notes.sql("INSERT INTO notes VALUES (9)")
    cleanup.scan()
    plan = cleanup.apply(cleanup.propose("unindexed:notes", "reindex"))
    assert cleanup.states(plan)["9"] == "failed"
    assert jobs(notes) == [3, 4, 5]


def test_a_named_mirror_runs_its_own_statement(notes, cleanup):
    notes.configure(
        f"registry.notes.mirror = [{{ name = 'a', table = 'embeddings' }}, {{ name = 'b', command = ['true'], {ASK} }}]"
    )
    cleanup.scan()
    with pytest.raises(Refused, match="Set `reindex`"):
        cleanup.propose("unindexed:notes.a", "reindex")
    assert cleanup.pending() == [("reindex", "unindexed:notes.b", 5)]
    cleanup.apply()
    assert jobs(notes) == [1, 2, 3, 4, 5]
