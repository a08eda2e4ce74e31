"""Embedded files, junctions, avatars and the files that Directus keeps beside its uploads."""

import pytest

from tests.support.site import found, registry

HERE, GONE = "aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"
SITE = f"""
    CREATE TABLE directus_collections (collection text PRIMARY KEY);
    CREATE TABLE directus_fields (collection text, field text, special text);
    CREATE TABLE directus_relations (many_collection text, many_field text, one_collection text, one_field text,
                                     junction_field text, one_collection_field text);
    CREATE TABLE directus_files (id uuid PRIMARY KEY, storage text, filename_disk text, filesize bigint,
                                 modified_on timestamptz);
    CREATE TABLE directus_users (id int PRIMARY KEY, avatar uuid); INSERT INTO directus_users VALUES (1, '{HERE}');
    CREATE TABLE directus_activity (id serial PRIMARY KEY, collection text, item text);
    CREATE TABLE directus_revisions (id serial PRIMARY KEY, collection text, item text, data json);
    CREATE TABLE posts (id serial PRIMARY KEY, body text, blocks json); INSERT INTO posts DEFAULT VALUES;
    CREATE TABLE tags (id int PRIMARY KEY); INSERT INTO tags VALUES (1), (2);
    CREATE TABLE posts_tags (id serial PRIMARY KEY, post int REFERENCES posts ON DELETE SET NULL,
                             tag int REFERENCES tags ON DELETE SET NULL);
    INSERT INTO posts_tags (post, tag) VALUES (1, 1), (1, 2), (NULL, 1);
    INSERT INTO directus_collections VALUES ('posts'), ('tags'), ('posts_tags');
    INSERT INTO directus_fields VALUES ('posts', 'body', NULL), ('posts', 'tags', 'm2m');
    INSERT INTO directus_relations VALUES ('posts_tags', 'post', 'posts', 'tags', 'tag'),
                                          ('posts_tags', 'tag', 'tags', NULL, 'post');
    INSERT INTO directus_files VALUES ('{HERE}', 'local', '{HERE}.png', 4, now() - interval '2 days');
"""
CONFIG = """
[registry.directus_files.files]
root = "uploads"
column = "filename_disk"
[directus]
"""


@pytest.fixture
def directus(site):
    site.sql(SITE)
    site.write(f"uploads/{HERE}.png", "data")
    site.configure(CONFIG)
    return site


def add_posts(site, *bodies):
    site.sql("INSERT INTO posts (body) SELECT unnest(%s::text[])", [list(bodies)])


def test_an_embedded_file_that_is_gone(directus):
    add_posts(
        directus,
        f'<img src="/assets/{GONE}?width=50">',
        f"![a](/cms/assets/{GONE.upper()}.png)",
        f'<img src="/assets/{HERE}/photo.png"> /assets/app.css /my-assets/{GONE}',
    )
    directus.sql("UPDATE posts SET blocks = %s WHERE id = 1", [f'{{"url": "\\/assets\\/{GONE}"}}'])
    assert found(directus.check()) == {"broken_link:posts": ["1", "2", "3"]}


@pytest.mark.parametrize("evidence", ["none", "another link", "the log", "hosts"])
def test_a_link_with_a_host_is_checked_once_the_host_is_known_to_be_ours(directus, evidence):
    add_posts(directus, f'<img src="https://cms.example.org/assets/{GONE}.png">')
    if evidence == "another link":
        add_posts(directus, f"https://CMS.example.org/assets/{HERE}")
    if evidence == "the log":
        directus.sql("INSERT INTO directus_activity (collection, item) VALUES ('directus_files', %s)", [GONE])
    if evidence == "hosts":
        directus.configure(CONFIG + "hosts = ['cms.example.org']")
    assert found(directus.check()) == ({} if evidence == "none" else {"broken_link:posts": ["2"]})


def test_init_writes_the_hosts_whose_links_resolve(directus):
    add_posts(directus, f"https://cms.example.org/assets/{HERE} https://other.example/assets/{GONE}")
    directus.run("init --force --files uploads")
    assert directus.config().directus.hosts == ("cms.example.org",)


def test_init_does_not_take_an_asset_link_for_a_path(directus):
    add_posts(directus, f'<img src="/assets/{HERE}.png">', f'<img src="/assets/{HERE}?width=10">')
    directus.run("init --force --files uploads")
    assert found(directus.check()) == {}


def test_a_junction_row_is_a_fault_only_while_its_parent_lists_it(directus):
    directus.sql("DELETE FROM tags WHERE id = 1")
    assert found(directus.check()) == {"missing_relation:posts_tags": ["1"]}
    directus.sql("DELETE FROM posts")
    assert found(directus.check()) == {}


def test_an_avatar_that_is_gone(directus):
    directus.sql("UPDATE directus_users SET avatar = %s", [GONE])
    assert found(directus.check()) == {"missing_relation:directus_users": ["1"]}


def test_a_role_that_may_not_read_the_users_is_told_what_it_misses(directus):
    directus.read_as("GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}; REVOKE ALL ON directus_users FROM {role}")
    report = directus.check()
    assert found(report) == {}
    assert any("avatars" in line for line in registry(report, "directus_files")["details"]["left_out"])


def test_a_dropped_column_is_named_and_is_no_fault(directus):
    directus.sql("ALTER TABLE posts DROP body; ALTER TABLE posts_tags DROP post")
    report = directus.check()
    assert found(report) == {}
    assert registry(report, "posts")["details"]["left_out"] == [
        "Directus has a field 'body' here, whose column is gone."
    ]


def test_extensions_and_a_replacement_in_flight(directus):
    directus.files("uploads/extensions/hook/index.js", f"uploads/temp_{HERE}.jpg", f"uploads/temp_{GONE}.jpg")
    (directus.folder / f"uploads/{HERE}.png").unlink()
    directus.sql("UPDATE directus_files SET modified_on = now()")
    assert found(directus.check()) == {"stray_file:directus_files": [f"temp_{GONE}.jpg"]}
    directus.sql("UPDATE directus_files SET modified_on = now() - interval '1 day'")
    assert found(directus.check())["phantom:directus_files"] == [HERE]


def test_only_a_revision_of_content_keeps_a_file(directus):
    directus.files(f"uploads/{GONE}.png")
    directus.sql(f"""
        INSERT INTO directus_activity (collection, item) VALUES ('directus_files', '{GONE}');
        INSERT INTO directus_revisions (collection, item, data)
        VALUES ('directus_files', '{GONE}', '{{"filename_disk": "{GONE}.png"}}')""")
    assert found(directus.check()) == {"stray_file:directus_files": [f"{GONE}.png"]}
    directus.sql(f"""INSERT INTO directus_revisions (collection, data) VALUES ('posts', '"/assets/{GONE}"')""")
    assert found(directus.check()) == {}
