"""A mirror that `init` writes calls no live point a ghost, and no row without text unindexed."""

from tests.support.index_discovery import LANGCHAIN, init
from tests.support.site import found


def table(name, rows, key="n", extra=""):
    return f"""
        CREATE TABLE {name} AS SELECT {key} id, 'One of the {name} says ' || md5(n::text) body {extra}
            FROM generate_series(1, {rows}) n;
        ALTER TABLE {name} ADD PRIMARY KEY (id);"""


def uuid_table(name, rows):
    return table(name, rows, f"md5('{name}' || n)::uuid", ", n")


def test_each_of_two_tables_in_one_collection_gets_a_mirror(site):
    site.sql(f"""{LANGCHAIN} {uuid_table("articles", 60)} {uuid_table("faqs", 8)}
        SELECT put('kb', id::text, body) FROM (TABLE articles UNION ALL TABLE faqs) every""")
    assert set(init(site)) == {"articles", "faqs"}
    assert found(site.check()) == {}
    deleted = site.column("DELETE FROM faqs WHERE n = 1 RETURNING id::text")
    assert {unit for units in found(site.check()).values() for unit in units} == set(deleted)


def test_the_points_of_a_collection_after_the_hundredth_are_no_ghosts(site):
    site.sql(f"""{LANGCHAIN} {uuid_table("articles", 200)} {uuid_table("faqs", 8)}
        SELECT put('user' || n % 100, id::text, body) FROM articles;
        SELECT put('zz', id::text, body) FROM faqs""")
    assert set(init(site)) == {"articles", "faqs"}
    assert found(site.check()) == {}


def test_a_rare_status_is_kept_although_one_of_its_two_rows_lacks_a_point(site):
    status = ", CASE WHEN n < 3 THEN 'pinned' WHEN n < 12 THEN 'draft' ELSE 'published' END status"
    site.sql(f"""{LANGCHAIN} {table("articles", 60, extra=status)}
        SELECT put('kb', 'articles/' || id, body) FROM articles WHERE status <> 'draft' AND id <> 1""")
    assert init(site)["articles"][0]["where"] == "status IN ('pinned', 'published')"
    assert found(site.check()) == {"unindexed:articles": ["1"]}


def test_a_row_whose_text_is_null_is_not_unindexed(site):
    site.sql(f"""{LANGCHAIN} {table("products", 60)}
        ALTER TABLE products RENAME body TO description;
        UPDATE products SET description = NULL WHERE id % 10 = 0;
        SELECT put('kb', 'products/' || id, description) FROM products WHERE description IS NOT NULL""")
    init(site)
    assert found(site.check()) == {}
    site.sql("UPDATE products SET description = 'It has one now.' WHERE id = 10")
    assert found(site.check()) == {"unindexed:products": ["10"]}
