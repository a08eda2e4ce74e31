import pytest

from stocktake.discover.files import whole_tables
from tests.discover.sites import init, remove
from tests.support.site import found


def numbered(pattern, last):
    return [pattern.format(n) for n in range(1, last + 1)]


@pytest.mark.parametrize(("table", "column"), [("events", "image_path"), ("photos", "original_path")])
def test_a_doubtful_name_hides_no_phantom(site, table, column):
    site.docs(["a.jpg"], ["a.jpg", *numbered("e/{}.jpg", 5)])
    site.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, {column} text)")
    site.sql(f"INSERT INTO {table} SELECT n, 'e/' || n || '.jpg' FROM generate_series(1, 6) n")
    init(site)
    assert found(site.check()) == {f"phantom:{table}": ["6"]}


def test_a_log_of_files_beyond_the_owners_sample_owns_nothing(site):
    names = numbered("{}.jpg", 1500)
    site.docs(names, names)
    site.sql("CREATE TABLE audit_log AS SELECT path FROM docs WHERE id <= 20 UNION SELECT 'deleted.jpg'")
    assert not init(site).attention
    assert found(site.check()) == {}


def test_a_column_whose_files_are_all_lost_is_a_guess_and_a_to_do(site):
    site.docs(["a.jpg"], ["a.jpg"])
    site.sql("CREATE TABLE invoices AS SELECT 'inv/1.pdf' AS pdf_path, 'Mine.pdf' AS original_filename")
    draft = init(site)
    assert [note.split()[0] for note in draft.attention] == ["invoices.pdf_path"]
    assert '# column = "pdf_path"' in draft.text()


@pytest.mark.parametrize(
    ("prefix", "rare", "files"),
    [
        ("", ["https://avatars.example/1", "https://avatars.example/2"], []),
        ("/up/", ["https://old.example/up/a.jpg", "https://old.example/up/b.jpg"], ["a.jpg", "b.jpg"]),
        ("/up/", [*numbered("https://avatars.example/{}", 900), "https://old.example/up/a.jpg"], ["a.jpg"]),
        ("", ["c.jpg,d.jpg"], ["c.jpg", "d.jpg"]),
    ],
)
def test_rare_spellings_raise_no_alarm(site, prefix, rare, files):
    site.docs(numbered(prefix + "{}.jpg", 3000) + rare, numbered("{}.jpg", 3000) + files)
    init(site)
    remove(site, "7.jpg")
    assert found(site.check()) == {"phantom:docs": ["7"]}


@pytest.mark.parametrize(
    ("body", "files"),
    [
        ('![x](/uploads/b.jpg "title")', ["b.jpg"]),
        ('<img srcset="/uploads/b.jpg 2x, /uploads/c.jpg">', ["b.jpg", "c.jpg"]),
        ("See https://site.example/uploads/b.jpg", ["b.jpg"]),
        ("![](/uploads/%C4%90%20%E2%82%AC%F0%9F%99%82.jpg) and /old/caf%E9%00.html", ["Đ €🙂.jpg"]),
        ("See https://site.example/uploads/b.jpg, or /uploads/c.jpg.", ["b.jpg", "c.jpg"]),
        ('{"all": ["b (1).jpg", "it\'s.jpg"]}', ["b (1).jpg", "it's.jpg"]),
    ],
)
def test_embedded_files_are_not_stray(site, body, files):
    site.docs(["a.jpg"], ["a.jpg", "stray.jpg", *files])
    site.sql("CREATE TABLE posts (body text)")
    site.sql("INSERT INTO posts VALUES (%s), ('Plain words.')", [body])
    init(site)
    assert found(site.check()) == {"stray_file:docs": ["stray.jpg"]}


@pytest.mark.parametrize(
    "filler",
    [
        "SELECT '<a href=\"https://ext.example/' || n || '.html\">' FROM generate_series(1, 5000) n",
        "SELECT string_agg(md5(n::text), ' ') FROM generate_series(1, 3000) n",
    ],
)
def test_a_mention_that_no_sample_holds_is_sought(site, filler):
    site.docs(["a.jpg"], ["a.jpg", "b.jpg"])
    site.sql(f"CREATE TABLE posts (body) AS {filler}")
    site.sql("""UPDATE posts SET body = body || '<img src="/uploads/b.jpg">' WHERE ctid = '(0,1)'""")
    init(site)
    assert found(site.check()) == {}


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("images jsonb", """(1, '["a.jpg", "b (1).jpg"]'), (2, '["c.jpg", null]'), (3, '{}'), (4, NULL)"""),
        ("images json", """(1, '["/m/a.jpg", "/m/b (1).jpg"]'), (2, '["/m/c.jpg"]'), (3, '[]')"""),
        ("gallery text", "(1, 'a.jpg, b (1).jpg'), (2, 'c.jpg'), (3, '')"),
        ("hash text, ext text", "(1, 'a', 'jpg'), (2, 'c', '.jpg'), (3, 'b (1)', 'jpg'), (4, NULL, 'jpg')"),
    ],
)
def test_arrays_lists_and_split_names_own_their_files(site, columns, rows):
    site.sql(f"CREATE TABLE posts (id int PRIMARY KEY, {columns}); INSERT INTO posts VALUES {rows}")
    site.files("up/a.jpg", "up/b (1).jpg", "up/c.jpg")
    assert not init(site).attention
    assert found(site.check()) == {}
    remove(site, "c.jpg")
    assert found(site.check()) == {"phantom:posts": ["2"]}


def test_a_comma_in_a_name_makes_no_list(site):
    names = ["a.pdf", "Smith.Jr, notes.pdf"]
    site.docs(names, names)
    init(site)
    assert found(site.check()) == {}


@pytest.mark.parametrize("placeholders", [["/static/default.png"], ["/static/user.png"] * 30])
def test_a_placeholder_is_no_fault_and_is_a_to_do(site, placeholders):
    site.docs(["/up/a.jpg", "/up/b.jpg", "/up/gone.jpg", *placeholders], ["a.jpg", "b.jpg"])
    assert "only where starts_with(path, '/up/')" in init(site).attention[0]
    assert found(site.check()) == {"phantom:docs": ["3"]}


def test_every_kind_of_thumbnail_is_excused(site):
    thumbnails = ["a-150x150.jpg", "thumb_a.jpg", "a.jpg.webp", "small_b-150x150.jpg"]
    site.docs(["a.jpg", "small_b.jpg"], ["a.jpg", "small_b.jpg", *thumbnails, "a.png", "thumb_z.jpg"])
    assert not init(site).attention
    assert found(site.check()) == {"stray_file:docs": ["a.png", "thumb_z.jpg"]}


def test_a_search_that_is_cut_short_is_a_to_do(site, monkeypatch):
    monkeypatch.setattr(whole_tables, "MOST_VALUES", 10)
    names = numbered("{}.jpg", 600)
    site.docs(names, names)
    assert "too large to search to the end: docs.path" in init(site).attention[0]


def test_names_that_fit_two_folders_go_to_the_one_named_like_their_column(site):
    site.docs(["1.jpg", "2.jpg"], ["docs/1.jpg", "docs/2.jpg", "avatars/1.jpg"])
    site.sql("CREATE TABLE users AS SELECT '1.jpg' AS avatar")
    init(site)
    assert found(site.check()) == {}
