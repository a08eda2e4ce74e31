import pytest

from tests.support.site import found

SORL_THUMBNAIL = f"cache/0a/1b/{'c' * 32}.jpg"
PHOTOS = ["products/a-rather-long-file-name.jpg", "products/b.jpg", "products/c.jpg"]


@pytest.fixture
def django(site):
    site.sql("""
        CREATE TABLE django_content_type (id int PRIMARY KEY, app_label text, model text);
        INSERT INTO django_content_type VALUES (1, 'shop', 'product'), (2, 'shop', 'renamed');
        CREATE TABLE shop_product (id serial PRIMARY KEY, image varchar(100), manual varchar(100) DEFAULT '');
        CREATE TABLE easy_thumbnails_source (id serial PRIMARY KEY, name text);
        CREATE TABLE easy_thumbnails_thumbnail (id serial PRIMARY KEY, name text);
        CREATE TABLE thumbnail_kvstore (key serial PRIMARY KEY, value text);
        CREATE TABLE django_admin_log (id serial PRIMARY KEY, content_type_id int, object_id text, object_repr text)""")
    site.sql("INSERT INTO shop_product (image) SELECT unnest(%s::text[])", [PHOTOS])
    site.sql(f"""
        UPDATE shop_product SET manual = 'manuals/a.pdf' WHERE id = 2;
        INSERT INTO easy_thumbnails_source (name) SELECT image FROM shop_product;
        INSERT INTO easy_thumbnails_thumbnail (name) SELECT image || '.9x9_q85.jpg' FROM shop_product;
        INSERT INTO thumbnail_kvstore (value) SELECT json_build_object('name', image) FROM shop_product;
        INSERT INTO thumbnail_kvstore (value) VALUES ('{{"name": "{SORL_THUMBNAIL}"}}');
        INSERT INTO django_admin_log (content_type_id, object_id, object_repr) SELECT 1, id, image FROM shop_product""")
    thumbnails = [f"{name}.9x9_q85.jpg" for name in PHOTOS]
    site.files(*(f"media/{name}" for name in (*PHOTOS, *thumbnails, SORL_THUMBNAIL, "manuals/a.pdf")))
    return site


def test_caches_and_the_log_keep_no_source_alive(django, configure):
    configure("Django", "media")
    assert found(django.check()) == {}
    django.sql("DELETE FROM shop_product WHERE id = 1")
    for name in ("manuals/a.pdf", "products/c.jpg.9x9_q85.jpg"):
        (django.folder / "media" / name).unlink()
    findings = found(django.check())
    assert findings.pop("phantom:shop_product") == ["2"]
    assert list(findings.values()) == [[PHOTOS[0]]]


@pytest.mark.parametrize(
    ("table", "kind", "column", "is_checked"),
    [
        ("shop_note", "content_type_id", "object_id", True),
        ("django_comments", "content_type_id", "object_pk", True),
        ("shop_catalog", "target_ct_id", "target_id", True),
        ("dcim_address", "assigned_object_type_id", "assigned_object_id", True),
        ("shop_changelog", "content_type_id", "object_id", False),
        ("reversion_version", "content_type_id", "object_id", False),
        ("shop_ignored", "content_type_id", "object_id", False),
    ],
)
def test_generic_relations(django, table, kind, column, is_checked):
    django.sql(f"""
        CREATE TABLE {table} (id serial PRIMARY KEY, {kind} int REFERENCES django_content_type, {column} text);
        INSERT INTO {table} ({kind}, {column}) VALUES (1, '1'), (1, '9'), (2, '9'), (NULL, NULL), (1, '')""")
    django.configure("django.ignore = ['*_ignored']")
    assert found(django.check()) == ({f"missing_relation:{table}": ["2"]} if is_checked else {})


def test_unreadable_content_types_resolve_nothing(django):
    django.sql("CREATE TABLE shop_note AS SELECT 1 id, 1 content_type_id, 9 object_id")
    django.configure("[django]\n[registry.shop_note]\nkey = 'id'")
    django.scan()
    django.read_as("GRANT SELECT ON shop_note, shop_product TO {role}")
    assert found(django.scan()) == {"unverifiable:public.django_content_type": 1, "unverifiable:shop_note": 1}
    assert django.column("SELECT DISTINCT status FROM stocktake.system_issues") == ["open"]
