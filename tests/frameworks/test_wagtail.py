"""The cases that the real Wagtail's test does not reach, on tables cut down from Wagtail's."""

import json

import pytest

from tests.support.site import found, registry

SITE = """
    CREATE TABLE wagtailcore_site (); CREATE TABLE wagtailcore_collection ();
    CREATE TABLE django_content_type (id int PRIMARY KEY, app_label text, model text);
    INSERT INTO django_content_type VALUES (1, 'blog', 'post'), (2, 'wagtailimages', 'image'), (3, 'blog', 'picture'),
                                           (4, 'blog', 'renamed');
    CREATE TABLE wagtailcore_referenceindex (content_type_id int, model_path text, to_content_type_id int);
    CREATE TABLE wagtailimages_image (id int PRIMARY KEY, file text, file_size int, file_hash text, collection_id int,
                                      focal_point_x int);
    CREATE TABLE wagtaildocs_document (id int PRIMARY KEY, file text, file_size int, file_hash text, collection_id int);
    INSERT INTO wagtailimages_image VALUES (1, 'original_images/a.png', NULL, '');
    CREATE TABLE blog_post (id serial PRIMARY KEY, intro text, body jsonb);
"""


@pytest.fixture
def wagtail(site):
    site.sql(SITE)
    site.files("media/original_images/a.png")
    site.configure("wagtail.root = 'media'")
    return site


def add_block(site, kind, value):
    site.sql("INSERT INTO blog_post (body) VALUES (%s)", [json.dumps([{"type": kind, "value": value, "id": "x"}])])


def index(site, path, target):
    site.sql("INSERT INTO wagtailcore_referenceindex VALUES (1, %s, %s)", [path, target])


def test_only_a_chooser_block_is_a_reference(wagtail):
    index(wagtail, "body.gallery.item", 2)
    index(wagtail, "body.text", 2)
    index(wagtail, "body.image", 4)
    add_block(wagtail, "gallery", [1, 9])  # how a list was written before Wagtail 2.16
    add_block(wagtail, "gallery", [{"type": "item", "value": None, "id": "y"}])
    add_block(wagtail, "rating", 9)
    add_block(wagtail, "text", "Imported without markup")
    add_block(wagtail, "image", 9)  # of a model whose table cannot be found
    assert found(wagtail.check()) == {"broken_link:blog_post": ["1"]}


def test_an_issue_outlasts_the_last_row_of_the_index(wagtail):
    index(wagtail, "body.hero", 2)
    add_block(wagtail, "hero", 9)
    wagtail.scan()
    wagtail.sql("TRUNCATE wagtailcore_referenceindex")
    assert found(wagtail.scan()) == {"broken_link:blog_post": ["1"]}


def test_a_site_with_an_image_model_of_its_own(wagtail):
    wagtail.sql("""
        CREATE TABLE blog_picture (LIKE wagtailimages_image INCLUDING ALL);
        INSERT INTO blog_picture VALUES (2, 'original_images/lost.png');
        INSERT INTO blog_post (intro) SELECT format('<embed embedtype="image" id="%s"/>', generate_series(1, 3))""")
    assert found(wagtail.check()) == {"phantom:blog_picture": ["2"], "broken_link:blog_post": ["3"]}
    index(wagtail, "intro.", 3)
    assert found(wagtail.check())["broken_link:blog_post"] == ["1", "3"]


def test_without_a_root_the_report_says_that_no_file_was_checked(wagtail):
    wagtail.configure("[wagtail]")
    assert "wagtail.root" in registry(wagtail.check(), "wagtailimages_image")["details"]["left_out"][0]


def test_documents_that_lie_elsewhere(wagtail):
    wagtail.sql("INSERT INTO wagtaildocs_document SELECT n, format('documents/%s.pdf', n) FROM generate_series(1, 5) n")
    wagtail.files(*(f"private/documents/{n}.pdf" for n in range(1, 6)))
    assert "wagtaildocs_document" in wagtail.run("init --force --files media").stdout
    assert found(wagtail.check()) == {}
    wagtail.run("init --force --files media --files private")
    (wagtail.folder / "private/documents/2.pdf").unlink()
    assert found(wagtail.check()) == {"phantom:wagtaildocs_document": ["2"]}
