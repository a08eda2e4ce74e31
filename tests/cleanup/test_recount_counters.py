import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stocktake.cleanup.actions.recount_counters import RecountCounters
from stocktake.core.errors import Refused
from tests.support.site import found, wait_until

CONFIG = "scan.lock_timeout = '1m'\nregistry.posts.counters = [{ column = 'replies', of = 'comments.post' }]\n"
KEY = "counter_drift:posts"
COMMENT = "INSERT INTO comments VALUES ({0})"
COUNT = "UPDATE posts SET replies = coalesce(replies, 0) + 1 WHERE id = {0}"


def proposed(cleanup, key, action):
    cleanup.site.scan()
    return cleanup.propose(key, action)


@pytest.fixture
def blog(site):
    """Posts 1 to 4 have one comment each, and only post 4 says so."""
    site.sql("""CREATE TABLE posts (id int PRIMARY KEY, replies int); CREATE TABLE comments (post int REFERENCES posts);
        INSERT INTO posts VALUES (1, 3), (2, NULL), (3, -1), (4, 1); INSERT INTO comments SELECT id FROM posts""")
    site.configure(CONFIG)
    return site


def replies(site):
    return site.column("SELECT replies FROM posts ORDER BY id")


def await_a_waiting_lock(site):
    wait_until(lambda: site.value("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"))


def test_the_workflow_plans_a_recount_that_waits_for_approval_and_can_be_undone(blog):
    blog.scan()
    blog.run("worker --drain")
    [plan] = blog.json("plans list")
    assert "replies NULL -> 1" in blog.run(f"plans show {plan['id']}").stdout
    assert replies(blog) == [3, None, -1, 1]
    blog.run(f"plans approve {plan['id']} --by ops")
    blog.run("worker --drain")
    assert replies(blog) == [1, 1, 1, 1]
    assert blog.column("SELECT status FROM stocktake.system_issues") == ["resolved"]
    blog.run(f"plans undo {plan['id']} --by ops")
    blog.run("worker --drain")
    assert replies(blog) == [3, None, -1, 1]


def test_only_approved_rows_that_are_still_wrong_change_and_to_the_count_of_that_moment(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    blog.sql("""INSERT INTO comments VALUES (1); UPDATE posts SET replies = 1 WHERE id = 2;
        DELETE FROM comments WHERE post = 3; DELETE FROM posts WHERE id = 3;
        UPDATE posts SET replies = 7 WHERE id = 4""")
    assert cleanup.states(cleanup.apply(plan)) == {"1": "done", "2": "skipped", "3": "skipped"}
    assert replies(blog) == [2, 1, 7]


def test_undo_overwrites_nothing_newer(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    cleanup.apply(plan)
    blog.sql(f"{COMMENT}; {COUNT}".format(1))
    cleanup.undo(plan)
    assert cleanup.states(plan) == {"1": "done", "2": "restored", "3": "restored"}
    assert replies(blog) == [2, None, -1, 1]


def test_a_writer_that_holds_a_row_is_waited_for_with_no_other_row_locked(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    with ThreadPoolExecutor(1) as pool, blog.connect() as writer:
        writer.execute(f"{COMMENT}; {COUNT}".format(2))
        applied = pool.submit(cleanup.apply, plan)
        await_a_waiting_lock(blog)
        writer.execute("SELECT FROM posts FOR NO KEY UPDATE NOWAIT")
        writer.commit()
        assert set(cleanup.states(applied.result()).values()) == {"done"}
    assert replies(blog) == [1, 2, 1, 1]


def test_a_writer_that_has_yet_to_count_its_row_is_not_counted_twice(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    with blog.connect() as writer:
        writer.execute(COMMENT.format(1))
        cleanup.apply(plan)
        writer.execute(COUNT.format(1))
    assert replies(blog) == [2, 1, 1, 1]


def test_counters_are_right_after_a_recount_among_busy_writers(blog, cleanup):
    plan, stop = proposed(cleanup, KEY, "recount"), threading.Event()

    def write(seed):
        choices = random.Random(seed)
        with blog.connect() as writer:
            while not stop.is_set():
                posts = sorted(choices.sample(range(1, 5), 2))
                for post, step in itertools.product(posts, choices.sample([COMMENT, COUNT], 2)):
                    writer.execute(step.format(post))
                writer.rollback() if choices.random() < 0.2 else writer.commit()

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, seed) for seed in range(3)]
        try:
            wait_until(lambda: blog.value("SELECT count(*) > 50 FROM comments"))
            states = cleanup.states(cleanup.apply(plan))
        finally:
            stop.set()
    assert [writer.exception() for writer in writers] == [None] * 3
    assert set(states.values()) == {"done"}
    assert replies(blog) == blog.column("SELECT count(*) FROM comments GROUP BY post ORDER BY post")


def test_a_killed_worker_loses_nothing_that_undo_needs(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    cleanup.apply_and_die_after(RecountCounters, "apply", plan)
    cleanup.resume(plan)
    assert set(cleanup.states(plan).values()) == {"done"}
    cleanup.undo(plan)
    assert replies(blog) == [3, None, -1, 1]


@pytest.fixture
def popular(blog):
    blog.sql("INSERT INTO comments SELECT 1 FROM generate_series(1, 99); UPDATE posts SET replies = 101 WHERE id = 1")
    return blog


def test_an_emptied_table_is_not_counted_away_unasked(popular, cleanup):
    popular.sql("TRUNCATE comments")
    plan = proposed(cleanup, KEY, "recount")
    with pytest.raises(Refused, match="is large"):
        cleanup.apply(plan)
    cleanup.apply(plan, allow_large=True)
    assert replies(popular) == [0, None, 0, 0]


def test_a_table_emptied_after_the_proposal_needs_a_new_approval(popular, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    popular.sql("DELETE FROM comments WHERE post = 1")
    assert cleanup.states(cleanup.apply(plan)) == {"1": "skipped", "2": "done", "3": "done"}


def test_a_plan_is_not_applied_under_another_definition(blog, cleanup):
    plan = proposed(cleanup, KEY, "recount")
    blog.configure(CONFIG.replace("'comments.post'", "'comments.post', where = 'false'"))
    cleanup.apply(plan)
    assert replies(blog) == [3, None, -1, 1]


def test_two_counters_odd_names_and_a_key_of_two_columns(site, cleanup):
    site.sql("""CREATE TABLE "A%" (a text, b text, id int UNIQUE, up int REFERENCES "A%" (id), "all%s" numeric(5, 1),
                                  odd smallint, PRIMARY KEY (a, b));
        INSERT INTO "A%" VALUES ('x', 'it''s,%', 1, NULL, 0.5, 0), ('x', 'y', 2, 1, 0, 0), ('x', 'z', 3, 1, 0, 4)""")
    site.configure("""[registry.tree]\ntable = 'A%'
        counters = [{ column = 'all%s', of = 'A%.up' }, { column = 'odd', of = 'A%.up', where = 'id % 2 = 1' }]""")
    before = site.sql('TABLE "A%" ORDER BY id')
    plan = proposed(cleanup, "counter_drift:tree", "recount")
    cleanup.apply(plan)
    assert found(site.check()) == {}
    cleanup.undo(plan)
    assert site.sql('TABLE "A%" ORDER BY id') == before
