import pytest

from stocktake.catalog.actions.label import Label
from stocktake.core.errors import Refused
from tests.support.site import found

KEY = "label_missing:items"
CONFIG = "labels.threshold = 50\n[registry.items]\n"


def proposed(cleanup, key, action):
    cleanup.site.scan()
    return cleanup.propose(key, action)


@pytest.fixture
def items(site):
    site.sql("CREATE TABLE items AS SELECT n AS id, 'k' || n % 3 AS kind FROM generate_series(1, 60) n")
    site.configure(CONFIG)
    return site


def labels(site):
    return site.sql("SELECT code, group_by, adopted_by FROM stocktake.labels")


def test_the_workflow_classifies_shows_the_groups_adopts_and_undoes(items):
    items.scan()
    items.run("worker --drain")
    assert items.value("SELECT count(*) FROM stocktake.event_outbox WHERE event_type = 'label.classify'") == 1
    [plan] = items.json("plans list")
    assert "k2: 20 rows" in items.run(f"plans show {plan['id']}").stdout
    items.run(f"plans approve {plan['id']} --by ops")
    items.run("worker --drain")
    assert labels(items) == [("items", "kind", "ops")]
    assert "By kind: k0 20, k1 20, k2 20" in items.run("status").stdout
    items.run(f"plans undo {plan['id']} --by ops")
    items.run("worker --drain")
    assert found(items.check()) == {KEY: 1}
    assert [plan["status"] for plan in items.json("plans list")] == ["undone"]


def test_there_is_no_plan_where_nothing_splits_the_list(items, cleanup):
    items.sql("UPDATE items SET kind = 'same'")
    with pytest.raises(Refused, match="No column splits items"):
        proposed(cleanup, KEY, "label")


@pytest.mark.parametrize("change", ["UPDATE items SET kind = kind || '@example.com'", "ALTER TABLE items DROP kind"])
def test_a_dimension_that_has_gone_bad_is_not_adopted(items, cleanup, change):
    plan = proposed(cleanup, KEY, "label")
    items.sql(change)
    assert (cleanup.states(cleanup.apply(plan)), labels(items)) == ({"kind": "skipped"}, [])


def test_a_dimension_configured_meanwhile_wins(items, cleanup):
    plan = proposed(cleanup, KEY, "label")
    items.configure(CONFIG + "group_by = 'id'")
    assert (cleanup.states(cleanup.apply(plan)), labels(items)) == ({"kind": "skipped"}, [])


def test_undo_leaves_a_newer_label_and_restores_an_older_one(items, cleanup):
    first = proposed(cleanup, KEY, "label")
    cleanup.apply(first)
    items.sql("ALTER TABLE items RENAME kind TO category")
    second = proposed(cleanup, KEY, "label")
    cleanup.apply(second)
    cleanup.undo(first)
    assert (cleanup.states(first), labels(items)) == ({"kind": "done"}, [("items", "category", "ops")])
    cleanup.undo(second)
    assert (cleanup.states(second), labels(items)) == ({"category": "restored"}, [("items", "kind", "ops")])


def test_a_killed_worker_knows_its_own_label(items, cleanup):
    plan = proposed(cleanup, KEY, "label")
    cleanup.apply_and_die_after(Label, "apply", plan)
    cleanup.resume(plan)
    assert cleanup.states(plan) == {"kind": "done"}
