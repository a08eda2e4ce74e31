from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.errors import ConfigError
from stocktake.detect import schedule
from tests.support.site import found

BLOG = """
CREATE TABLE posts (id int PRIMARY KEY, replies int, likes int DEFAULT 0, hidden bool DEFAULT false);
CREATE TABLE comments (post int, hidden bool DEFAULT false);
INSERT INTO posts VALUES (1, 2), (2, 0), (3, NULL);
INSERT INTO comments VALUES (1, false), (1, false), (1, true), (NULL, false), (99, false);
"""
CONFIG = "registry.posts.counters = [{ column = 'replies', of = 'comments.post', where = 'NOT hidden' }]"


@pytest.fixture
def blog(site):
    site.sql(BLOG)
    site.configure(CONFIG)
    return site


def test_right_counters_are_clean_and_checked(blog):
    report = blog.check()
    assert found(report) == {}
    assert report.extent.covers("counter_drift:posts")


def test_errors_that_cancel_out_are_both_found(blog):
    blog.sql("UPDATE posts SET replies = 3 WHERE id = 1; UPDATE posts SET replies = -1 WHERE id = 2")
    [finding] = blog.check().findings
    assert (finding.coalesce_key, finding.units) == ("counter_drift:posts", ["1", "2"])
    assert finding.evidence["examples"]["1"] == "replies is 3 but should be 2"


def test_null_counts_as_zero(blog):
    blog.sql("INSERT INTO comments VALUES (3)")
    assert found(blog.check()) == {"counter_drift:posts": ["3"]}


def test_each_where_means_its_own_table(blog):
    blog.sql("UPDATE posts SET replies = 9, hidden = id = 1 WHERE id < 3")
    blog.configure(f"registry.posts.where = 'NOT hidden'\n{CONFIG}")
    assert found(blog.check()) == {"counter_drift:posts": ["2"]}


def test_a_table_may_count_its_own_rows(site):
    site.sql("""CREATE TABLE nodes (id int PRIMARY KEY, parent int, children int, gone bool);
        INSERT INTO nodes VALUES (1, NULL, 1, false), (2, 1, 0, false), (3, 1, 1, true), (4, 2, 0, false),
                                 (5, 3, 0, false)""")
    site.configure("registry.nodes.counters = [{ column = 'children', of = 'nodes.parent', where = 'NOT nodes.gone' }]")
    assert found(site.check()) == {"counter_drift:nodes": ["2"]}


UUID = "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"


@pytest.mark.parametrize(
    ("key_type", "key", "reference_type", "references"),
    [
        ("int", "2", "text", ["2", "02", "two", "99999999999999999999999"]),
        ("text", "2", "bigint", ["2", "2", "3"]),
        ("uuid", UUID, "text", [UUID, UUID.upper().replace("-", ""), "none"]),
        ("text", UUID.upper(), "uuid", [UUID, UUID]),
        ("int", "2", "jsonb", ["2", '"2"', "{}"]),
        ("jsonb", '"a"', "jsonb", ['"a"', '"a"', '"b"']),
        ('text COLLATE "C"', "a", 'text COLLATE "POSIX"', ["a", "a", "A"]),
    ],
)
def test_keys_match_by_value(site, key_type, key, reference_type, references):
    site.sql(f"CREATE TABLE posts (id {key_type} PRIMARY KEY, n int); CREATE TABLE comments (post {reference_type})")
    site.sql("INSERT INTO posts VALUES (%s, 2)", [key])
    for reference in references:
        site.sql("INSERT INTO comments VALUES (%s)", [reference])
    site.configure("registry.posts.counters = [{ column = 'n', of = 'comments.post' }]")
    assert found(site.check()) == {}
    site.sql("UPDATE posts SET n = 1")
    assert found(site.check()) == {"counter_drift:posts": [key]}


@pytest.mark.parametrize(
    ("constraint", "relation"),
    [("REFERENCES posts (slug)", ""), ("", "registry.comments.relations = [{ column = 'post', to = 'posts.slug' }]")],
)
def test_a_reference_to_another_column_than_the_key(site, constraint, relation):
    site.sql(f"""CREATE TABLE posts (id int PRIMARY KEY, slug text UNIQUE, n int);
        CREATE TABLE comments (post text {constraint});
        INSERT INTO posts VALUES (1, 'a', 1), (2, 'b', 1); INSERT INTO comments VALUES ('a')""")
    site.configure(f"registry.posts.counters = [{{ column = 'n', of = 'comments.post' }}]\n{relation}")
    assert found(site.check()) == {"counter_drift:posts": ["2"]}


def test_a_row_with_two_wrong_counters_is_one_unit(blog):
    blog.sql("CREATE TABLE likes (post int); UPDATE posts SET replies = 5, likes = 5 WHERE id = 2")
    blog.configure(CONFIG.replace("}]", "}, { column = 'likes', of = 'likes.post' }]"))
    [finding] = blog.check().findings
    assert (finding.units, finding.evidence["counters"]) == (["2"], {"likes": 1, "replies": 1})


def test_the_count_stays_exact_where_the_list_of_units_is_cut(blog, monkeypatch):
    monkeypatch.setattr("stocktake.core.units.MAX_UNITS", 4)
    blog.sql("CREATE TABLE likes (post int); INSERT INTO posts SELECT n, 1, 1 FROM generate_series(10, 19) n")
    blog.configure(CONFIG.replace("}]", "}, { column = 'likes', of = 'likes.post' }]"))
    [finding] = blog.check().findings
    assert (finding.count, len(finding.units)) == (10, 4)


@pytest.mark.parametrize("likes", ["", "CREATE TABLE likes (post int)"], ids=["missing", "denied"])
def test_an_unreadable_counter_spares_the_other_and_resolves_nothing(blog, likes):
    blog.sql(f"UPDATE posts SET replies = 5 WHERE id = 2; {likes}")
    blog.read_as("GRANT SELECT ON posts, comments TO {role}")
    blog.configure(CONFIG.replace("[{", "[{ column = 'likes', of = 'likes.post' }, {"))
    report = blog.check()
    assert found(report) == {"unverifiable:posts": 1, "counter_drift:posts": ["2"]}
    assert not report.extent.covers("counter_drift:posts")


def test_a_writer_between_its_two_steps_is_no_drift(blog, between_looks):
    blog.sql("INSERT INTO comments VALUES (2)")
    between_looks(lambda: blog.sql("UPDATE posts SET replies = 1 WHERE id = 2"))
    assert found(blog.check()) == {}


def test_a_busy_row_is_looked_at_until_it_agrees_once(blog, between_looks):
    blog.sql("INSERT INTO comments VALUES (2), (3)")
    count = "UPDATE posts SET replies = replies + 1 WHERE id = 2"
    writes = iter([f"{count}; INSERT INTO comments VALUES (2)"] * 2 + [count])
    between_looks(lambda: blog.sql(next(writes, "")), every_time=True)
    assert found(blog.check()) == {"counter_drift:posts": ["3"]}


def test_a_busy_row_that_never_agrees_is_drift(blog, between_looks):
    blog.sql("INSERT INTO comments VALUES (2)")
    write = "UPDATE posts SET replies = replies + 1 WHERE id = 2; INSERT INTO comments VALUES (2)"
    between_looks(lambda: blog.sql(write), every_time=True)
    assert found(blog.check()) == {"counter_drift:posts": ["2"]}


def test_the_counted_table_is_read_once_a_look_not_once_a_row(blog):
    blog.sql("""INSERT INTO posts SELECT n, 0 FROM generate_series(100, 400) n;
        CREATE FUNCTION seen() RETURNS bool LANGUAGE sql AS $$
            SELECT length(set_config('test.seen', concat(current_setting('test.seen', true), 'x'), true)) <= 5 $$;
        ANALYZE""")
    blog.configure(CONFIG.replace("NOT hidden", "CASE WHEN seen() THEN NOT hidden ELSE 1 / (post - post) = 1 END"))
    assert found(blog.check()) == {}


@pytest.mark.parametrize(
    ("counter", "message"),
    [
        ("column = 'replys', of = 'comments.post'", "Did you mean 'replies'"),
        ("column = 'replies', of = 'comments.posts'", "Did you mean 'post'"),
        ("column = 'hidden', of = 'comments.post'", "must be a number"),
        ("column = 'likes', of = 'comments.post' }, { column = 'likes', of = 'posts.id'", "listed twice"),
    ],
)
def test_a_wrong_option_is_named(blog, counter, message):
    blog.configure(f"registry.posts.counters = [{{ {counter} }}]")
    with pytest.raises(ConfigError, match=message):
        blog.check()


def test_a_table_without_a_key_needs_one(blog):
    blog.sql("ALTER TABLE posts DROP CONSTRAINT posts_pkey")
    with pytest.raises(ConfigError, match=r"set registry\.posts\.key"):
        blog.check()


@settings(max_examples=15)
@given(stored=st.lists(st.none() | st.integers(-1, 3), max_size=6), posts=st.lists(st.integers(0, 7), max_size=12))
def test_exactly_the_wrong_rows_are_found(blog, monkeypatch, stored, posts):
    monkeypatch.setattr(schedule, "PAUSE_SECONDS", 0)
    blog.sql("DELETE FROM posts; DELETE FROM comments")
    blog.sql("INSERT INTO posts SELECT id, n FROM unnest(%s::int[]) WITH ORDINALITY AS p (n, id)", [stored])
    blog.sql("INSERT INTO comments SELECT unnest(%s::int[])", [posts])
    wrong = [str(key) for key, count in enumerate(stored, 1) if (count or 0) != Counter(posts)[key]]
    assert found(blog.check()).get("counter_drift:posts", []) == wrong
