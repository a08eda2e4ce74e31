import pytest

from stocktake.discover.files import place
from tests.discover.sites import by_condition, init, remove
from tests.support.site import DOCS, found


@pytest.mark.parametrize(
    ("values", "files"),
    [
        (["a.png", "x/b.png"], ["a.png", "x/b.png"]),
        (["a", "b"], ["a", "b"]),
        (["/media/a.png", "/media/x/b.png"], ["a.png", "x/b.png"]),
        (["up/a.png", "up/b.png"], ["a.png", "b.png"]),
        (["{folder}/up/a.png", "b.png"], ["a.png", "b.png"]),
        (["/var/www/up/a.png", "/var/www/up/b.png"], ["a.png", "b.png"]),
        (["https://cdn.example/m/a.png", "http://old.example/b.png", "c.png"], ["a.png", "b.png", "c.png"]),
        (["/m/a.png", "/m/b.png", "https://avatars.example/u/1"], ["a.png", "b.png"]),
        (["/m/%C4%90%20a.png", "/m/b.png?v=2", "/m/c.png"], ["Đ a.png", "b.png", "c.png"]),
        (["a.png", "b.png"], ["covers/a.png", "covers/b.png"]),
        (["a.png", "a.png", "b.png"], ["doc/1/a.png", "doc/2/a.png", "doc/3/b.png"]),
        (["a.png", "b.png"], ["a.png", "b.png", "a-150x150.png", ".htaccess", "CACHE/images/z.jpg"]),
    ],
)
def test_a_healthy_layout_is_quiet_and_a_broken_one_is_not(site, values, files):
    site.docs([value.format(folder=site.folder) for value in values], files)
    init(site)
    assert found(site.check()) == {}
    (site.folder / "up" / files[1]).unlink()
    site.files("up/stray.bin")
    assert found(site.check()) == {"phantom:docs": ["2"], "stray_file:docs": ["stray.bin"]}


def test_a_site_that_has_lost_most_files_is_still_recognised(site):
    site.docs([f"{n}.pdf" for n in range(1, 11)], ["1.pdf"])
    assert "Most of the files" in init(site).attention[0]
    assert len(found(site.check())["phantom:docs"]) == 9


def test_a_file_in_the_wrong_folder_makes_no_prefix(site):
    site.docs(["a.png", "b.png", "old/c.png"], ["a.png", "b.png", "c.png"])
    init(site)
    assert found(site.check()) == {"phantom:docs": ["3"]}


def test_every_column_that_names_files_is_found(site):
    site.sql("""
        CREATE TABLE posts (id int PRIMARY KEY, cover text, pdf text, photos text[], body text, meta jsonb);
        INSERT INTO posts VALUES (1, 'a.png', 'b.pdf', '{c.png,d.png}',
                                  '<img src="/media/e f.png"> (see x.org)', '{"og": "g.png"}'),
                                 (2, NULL, '', '{}', 'Plain words.', '{"site": "example.com"}');
        CREATE TABLE users (id int PRIMARY KEY, avatar text); INSERT INTO users VALUES (1, 'h.png')""")
    site.files(*(f"up/{name}" for name in ["a.png", "b.pdf", "c.png", "d.png", "e f.png", "g.png", "h.png"]))
    init(site)
    assert found(site.check()) == {}
    for name, key in [
        ("b.pdf", "phantom:posts"),
        ("d.png", "phantom:posts"),
        ("e f.png", "broken_link:posts"),
        ("h.png", "phantom:users"),
    ]:
        remove(site, name)
        assert found(site.check()) == {key: ["1"]}
        site.files(f"up/{name}")


def test_labels_and_logs_make_no_phantoms(site):
    site.sql("""
        CREATE TABLE docs (id int PRIMARY KEY, original_name text, path text, kind text);
        INSERT INTO docs VALUES (1, 'a.png', 'a.png', 'logo'), (2, 'b.png', 'b.png', 'x'), (3, 'Trip.png', 'logo', 'x');
        CREATE TABLE audit_log (file text);
        INSERT INTO audit_log VALUES ('a.png'), ('b.png'), ('logo'), ('deleted.png')""")
    site.files("up/a.png", "up/b.png", "up/logo")
    init(site)
    assert found(site.check()) == {}


def test_only_a_column_that_holds_the_size_is_compared(site):
    site.sql("CREATE TABLE docs (id int PRIMARY KEY, path text, font_size int, bytes int)")
    site.sql("INSERT INTO docs VALUES (1, 'a.png', 12, 8), (2, 'b.png', 12, 8), (3, 'c.png', 12, 99)")
    site.files("up/a.png", "up/b.png", "up/c.png")
    init(site)
    assert found(site.check()) == {"file_mismatch:docs": ["3"]}


def test_each_folder_gets_its_column(site):
    site.sql(
        "CREATE TABLE docs (id int PRIMARY KEY, image text, pdf text); INSERT INTO docs VALUES (1, 'a.png', 'b.pdf')"
    )
    site.files("one/a.png", "two/b.pdf", "two/stray.pdf")
    init(site, "one", "two")
    assert found(site.check()) == {"stray_file:docs": ["two/stray.pdf"]}


def test_credentials_in_a_url_stay_out_of_the_file(site):
    site.docs(["https://me:hunter2@cdn.example/a.png"], ["a.png"])
    assert "hunter2" not in init(site).text()


def test_a_rare_column_in_a_large_table_is_found(site):
    site.sql("CREATE TABLE users (id int PRIMARY KEY, bio char(1000), avatar text)")
    site.sql(
        "INSERT INTO users SELECT n, '' FROM generate_series(1, 20000) n; INSERT INTO users VALUES (0, '', 'a.png')"
    )
    site.files("up/a.png")
    init(site)
    assert site.config().registry["users"].files[0].column == "avatar"


def test_a_listing_that_is_cut_short_still_finds_the_column(site, monkeypatch):
    monkeypatch.setattr(place, "MOST_FILES", 1)
    site.sql(DOCS + "INSERT INTO docs (path) SELECT '/m/' || n || '.png' FROM generate_series(1, 30) n")
    site.files(*(f"up/{n}.png" for n in range(1, 31)))
    assert "30 of 30" in init(site).text()
    assert found(site.check()) == {}


def test_a_column_whose_files_lie_partly_outside_the_given_folder(site):
    names = ["img/a.png", "img/b.png", "pdf/c.pdf", "pdf/d.pdf"]
    site.docs(names, names)
    assert "in up/img only where" in init(site, "up/img").attention[0]
    assert found(site.check()) == {}
    init(site, "up/img", "up/pdf")
    (site.folder / "up/pdf/c.pdf").unlink()
    assert found(site.check()) == {"phantom:docs": ["3"]}


def test_a_column_spread_over_two_folders_makes_no_false_alarm(site):
    site.docs(["a.png", "b.png", "c.png", "d.png"], ["a.png", "b.png"])
    site.files("archive/c.png", "archive/d.png")
    assert "in several folders" in init(site, "up", "archive").attention[0]
    assert found(site.check()) == {}


def test_a_bucket_serves_as_the_folder(site, bucket):
    site.docs(["a.png", f"s3://{bucket.name}/up/b.png", "gone.png"], [])
    bucket.put("up/a.png", "up/b.png")
    site.run(f"init --force --files s3://{bucket.name}/up")
    assert found(site.check()) == {"phantom:docs": ["3"]}


def test_a_mention_deep_in_a_long_text_keeps_its_file(site):
    site.docs(["a.png"], ["a.png", "b.png"])
    site.sql("""CREATE TABLE pages AS SELECT string_agg(md5(n::text), ' ') || '<img src="/m/b.png">' AS html
                FROM generate_series(1, 400) n""")
    init(site)
    assert found(site.check()) == {}


@pytest.mark.parametrize(("files", "note"), [([], "holds no file"), (["other.png"], "No row explains")])
def test_a_root_in_which_nothing_is_explained_is_unmonitored(site, files, note):
    site.docs(["a.png"], files)
    assert note in init(site).attention[0]
    assert found(site.check()) == {"unmonitored:up": 1}


def test_the_first_upload_to_an_empty_column_is_not_stray(site):
    site.docs(["/m/a.png"], ["a.png"])
    site.sql("CREATE TABLE users (id int PRIMARY KEY, avatar text); INSERT INTO users VALUES (1, '')")
    init(site)
    site.sql("UPDATE users SET avatar = '/m/me.png'")
    site.files("up/me.png")
    assert by_condition(site.check()) == {"unwatched_column": ["me.png"]}
