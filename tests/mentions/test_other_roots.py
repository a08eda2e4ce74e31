"""A path that names a file in another of the site's roots."""

from tests.support.site import DOCS_CONFIG, found

AVATARS = "\nregistry.avatars.files = { root = 'faces', column = 'path' }"


def test_it_keeps_no_namesake_in_this_root_while_that_file_exists(site):
    site.docs(["1/original.jpg"], ["1/original.jpg", "2/original.jpg"], DOCS_CONFIG + AVATARS)
    site.sql("CREATE TABLE avatars (id int PRIMARY KEY, path text)")
    site.sql("INSERT INTO avatars VALUES (7, '7/original.jpg'), (8, '8/other.jpg')")
    site.files("faces/7/original.jpg", "faces/8/other.jpg")
    assert found(site.check()) == {"stray_file:docs": ["2/original.jpg"]}
    (site.folder / "faces/7/original.jpg").unlink()
    assert found(site.check()) == {"phantom:avatars": ["7"]}


def test_it_keeps_a_file_that_it_names_by_this_roots_own_folder(site):
    site.docs(["a.jpg"], ["a.jpg", "logo.png"], DOCS_CONFIG + AVATARS)
    site.sql("CREATE TABLE avatars (id int PRIMARY KEY, path text); INSERT INTO avatars VALUES (1, 'up/logo.png')")
    site.sql("CREATE TABLE pages AS SELECT '<img src=/up/logo.png>' body")
    site.files("faces/up/logo.png")
    assert found(site.check()) == {}
