"""Which of the files with one name a value means."""

import pytest

from tests.support.site import DOCS_CONFIG, found

AVATARS = "\nregistry.avatars.files = { root = 'faces', column = 'path' }"


def test_a_path_in_another_root_keeps_no_namesake_in_this_root_while_that_file_exists(site):
    site.docs(["1/original.jpg"], ["1/original.jpg", "2/original.jpg"], DOCS_CONFIG + AVATARS)
    site.sql("CREATE TABLE avatars (id int PRIMARY KEY, path text)")
    site.sql("INSERT INTO avatars VALUES (7, '7/original.jpg'), (8, '8/other.jpg')")
    site.files("faces/7/original.jpg", "faces/8/other.jpg")
    assert found(site.check()) == {"stray_file:docs": ["2/original.jpg"]}
    (site.folder / "faces/7/original.jpg").unlink()
    assert found(site.check()) == {"phantom:avatars": ["7"]}


def test_a_path_in_another_root_keeps_a_file_that_it_names_by_this_roots_own_folder(site):
    site.docs(["a.jpg"], ["a.jpg", "logo.png"], DOCS_CONFIG + AVATARS)
    site.sql("CREATE TABLE avatars (id int PRIMARY KEY, path text); INSERT INTO avatars VALUES (1, 'up/logo.png')")
    site.sql("CREATE TABLE pages AS SELECT '<img src=/up/logo.png>' body")
    site.files("faces/up/logo.png")
    assert found(site.check()) == {}


def users(site, count, rule="template = 'avatar/{id}/{avatar}'"):
    site.sql(f"CREATE TABLE users AS SELECT n id, 'image.png' avatar FROM generate_series(1, {count}) n")
    site.sql("ALTER TABLE users ADD PRIMARY KEY (id); CREATE TABLE notes (body text)")
    site.files(*(f"up/avatar/{number}/image.png" for number in range(1, count + 1)))
    site.configure(f"registry.users.files = {{ root = 'up', {rule} }}")


@pytest.mark.parametrize("rule", ["template = 'avatar/{id}/{avatar}'", "owns = ['avatar/{id}/**']"])
@pytest.mark.parametrize(
    ("note", "kept"),
    [
        ("image.png", []),
        ("id: 42, avatar: image.png", ["avatar/42"]),
        ("id: 420, avatar: image.png", []),
        ("/cdn/Old%20Year/large/image.png", ["old year"]),
        ("an old image.png of this year", []),
    ],
)
def test_a_shared_name_needs_a_folder_that_no_rows_file_has(site, rule, note, kept):
    users(site, 3, rule)
    site.files("up/avatar/42/image.png", "up/old year/image.png", "up/avatar/image.png")
    site.sql("INSERT INTO notes VALUES (%s)", [note])
    expected = [f"{folder}/image.png" for folder in ("avatar/42", "old year") if folder not in kept]
    assert found(site.check()) == {"stray_file:users": expected}


def test_a_rows_own_value_mentions_another_file_only_while_the_row_lacks_its_own(site):
    users(site, 2)
    site.files("up/avatar/42/image.png")
    assert found(site.check()) == {"stray_file:users": ["avatar/42/image.png"]}
    (site.folder / "up/avatar/2/image.png").unlink()
    assert found(site.check()) == {"phantom:users": ["2"]}


def test_a_name_that_only_two_files_share_is_enough(site):
    users(site, 2)
    site.files("up/avatar/42/image.png")
    site.sql("INSERT INTO notes VALUES ('image.png')")
    assert found(site.check()) == {}


def test_the_rest_of_a_json_value_that_a_rule_reads_still_mentions_files(site):
    site.sql("""CREATE TABLE docs (id int PRIMARY KEY, data jsonb) PARTITION BY RANGE (id);
                CREATE TABLE first PARTITION OF docs DEFAULT;
                INSERT INTO docs VALUES (1, '{"name": "new.pdf", "earlier": "old.pdf"}')""")
    site.files("up/1/new.pdf", "up/2/new.pdf", "up/2/old.pdf")
    site.configure("registry.docs.files = { root = 'up', template = '{id}/{data.name}' }")
    assert found(site.check()) == {"stray_file:docs": ["2/new.pdf"]}


def test_files_that_links_lead_to_count_toward_a_shared_name(site):
    site.docs(["a.jpg"], ["a.jpg", *(f"{year}/image.png" for year in range(2020, 2024))])
    site.sql("""CREATE TABLE posts AS SELECT '<img src="/up/' || n || '/image.png" alt="image.png">' body
                FROM generate_series(2021, 2023) n""")
    site.configure(f"{DOCS_CONFIG}\nregistry.posts.links = {{ column = 'body', prefix = '/up/', root = 'up' }}")
    assert list(found(site.check()).values()) == [["2020/image.png"]]
