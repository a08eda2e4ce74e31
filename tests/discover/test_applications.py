"""Small invented sites, laid out as well-known applications lay out theirs. None of them is named in the product.

Each site is built from its first few rows. After `init`, it gains one more row, in another month and of another user
and type, which must raise no alarm. Then row 1 loses its file and a row that was never there leaves one behind.
"""

from typing import NamedTuple

import pytest

from tests.discover.sites import add_files, by_condition, init, remove

# What the tables are filled from. Rows 1 to 5 are there for `init`, row 1207 comes later, and row 901 only has a file.
SEEDS = """
CREATE FUNCTION seeds() RETURNS TABLE (n int, hash text, sha text, uuid uuid, owner int, login text, month text,
                                       ext text, stem text, name text) LANGUAGE sql AS $$
    SELECT n, md5('h' || n), encode(sha256(('s' || n)::bytea), 'hex'), md5('u' || n)::uuid, owner,
           (ARRAY['alice', 'robert', 'carol'])[owner], CASE WHEN n < 1000 THEN '2026/10' ELSE '2027/01' END,
           ext, stem, stem || '.' || ext
    FROM unnest(current_setting('seed.numbers')::int[]) n,
         LATERAL (SELECT CASE WHEN n > 1000 THEN 3 ELSE 1 + n / 4 % 2 END AS owner,
                         CASE WHEN n > 1000 THEN 'png' ELSE 'jpg' END AS ext,
                         (ARRAY['Harbour', 'Team_photo', 'scan-03', 'IMG_2041', 'Menu', 'Plan'])[1 + n % 6]
                             || CASE WHEN n > 5 THEN n::text ELSE '' END AS stem) AS parts
$$"""


class Layout(NamedTuple):
    tables: dict[str, str]  # each table's columns, selected from `seeds()`. The first has the rows that lose files
    main: str  # the path of a row's file
    extras: str = "NULL"  # the paths of further files
    others: tuple[str, ...] = ()  # files that belong to no row, and are no fault
    after: str = ""  # SQL to run once the tables are there
    unit: str = "n"


LAYOUTS = {
    "mediawiki": Layout(
        {"image": "name id, 'image' img_major_mime", "page": "n id, name page_title, 6 page_namespace"},
        "left(md5(name), 1) || '/' || left(md5(name), 2) || '/' || name",
        "'thumb/' || left(md5(name), 1) || '/' || left(md5(name), 2) || '/' || name || '/'"
        "|| 60 * owner || 'px-' || name",
        (".htaccess", "README", "lockdir/.htaccess", "temp/3/3f/20260101120000!phpA1b2C3.png"),
        unit="name",
    ),
    "redmine": Layout(
        {"attachments": "n id, name filename, '2610' || n || '_' || name disk_filename, month disk_directory"},
        "month || '/2610' || n || '_' || name",
        others=("delete.me",),
    ),
    "redmine_with_rows_from_before_the_folders": Layout(
        {"attachments": "n id, hash || '.' || ext disk_filename, CASE WHEN n <> 2 THEN month END disk_directory"},
        "CASE WHEN n <> 2 THEN month || '/' ELSE '' END || hash || '.' || ext",
    ),
    "immich": Layout(
        {
            "asset": """n id, uuid, name "originalFileName",
                        '/usr/src/app/upload/library/' || login || '/' || month || '/' || name "originalPath" """,
            "asset_file": "n id, '/usr/src/app/upload/thumbs/' || left(hash, 2) || '/' || uuid || '-preview.jpeg' path",
        },
        "'library/' || login || '/' || month || '/' || name",
        "'thumbs/' || left(hash, 2) || '/' || uuid || '-preview.jpeg',"
        "CASE WHEN n = 3 THEN 'library/' || login || '/' || month || '/' || name || '.xmp' END",
        ("library/.immich", "profile/.immich", "backups/.immich", "backups/immich-db-backup-1790000000000.sql.gz"),
    ),
    "nextcloud": Layout(
        {"oc_filecache": "n id, owner AS storage, 'files/Photos/' || name path, name, 7 mimetype"},
        "login || '/files/Photos/' || name",
        others=(".ocdata", "index.html", "nextcloud.log", "appdata_oc8x1/js/core/merged.js"),
        after="INSERT INTO oc_filecache VALUES (70, 1, 'files', 'files', 2), (71, 1, 'files/Photos', 'Photos', 2)",
    ),
    "mattermost": Layout(
        {
            "fileinfo": """n id, name, replace(month, '/', '') || '05/teams/noteam/' || hash || '/' || name path,
                           replace(month, '/', '') || '05/teams/noteam/' || hash || '/' || stem
                               || '_thumb.jpg' thumbnailpath""",
            "users": "left(sha, 26) id, login || n username",
        },
        "replace(month, '/', '') || '05/teams/noteam/' || hash || '/' || name",
        "replace(month, '/', '') || '05/teams/noteam/' || hash || '/' || stem || '_thumb.jpg',"
        "CASE WHEN n < 1000 THEN 'users/' || left(sha, 26) || '/profile.png' END",
        ("plugins/playbooks.tar.gz",),
    ),
    "zulip": Layout(
        {"zerver_attachment": "n id, name file_name, concat_ws('/', 2, left(hash, 2), left(sha, 24), name) path_id"},
        "'files/2/' || left(hash, 2) || '/' || left(sha, 24) || '/' || name",
        "'files/thumbnail/2/' || left(hash, 2) || '/' || left(sha, 24) || '/' || name || '/840x560.webp'",
        ("avatars/2/4f1c29aa7be04d13e7c9.png", "avatars/2/4f1c29aa7be04d13e7c9-medium.png"),
    ),
    "gitlab_lfs": Layout(
        {"lfs_objects": "n id, sha oid, substr(sha, 5) file"},
        "left(sha, 2) || '/' || substr(sha, 3, 2) || '/' || substr(sha, 5)",
        others=("tmp/uploads/1790000000-17-0001-4417/a.bin",),
    ),
    "gitlab_uploads": Layout(
        {"uploads": "n id, hash || '/' || name path, hash secret, owner model_id"},
        "'@hashed/' || left(md5(login), 2) || '/' || md5(login) || '/' || hash || '/' || name",
    ),
    "moodle": Layout(
        {"mdl_files": "n id, left(sha, 40) contenthash, hash pathnamehash, name filename, 49 filesize"},
        "left(sha, 2) || '/' || substr(sha, 3, 2) || '/' || left(sha, 40)",
        others=("warning.txt",),
        after="INSERT INTO mdl_files SELECT n, repeat('da39', 10), md5(n::text), '.', 0 FROM generate_series(70, 72) n",
    ),
    "drupal": Layout(
        {"file_managed": "n id, name filename, 'public://' || replace(month, '/', '-') || '/' || name uri"},
        "replace(month, '/', '-') || '/' || name",
        "'styles/' || (ARRAY['thumbnail', 'large', 'wide'])[owner] || '/public/' || replace(month, '/', '-') || '/'"
        "|| name || '.webp'",
        (".htaccess", "css/css_a81bc0.css", "js/js_77fe1a.js", "php/twig/1.php"),
    ),
    "laravel_media_library": Layout(
        {"media": "n id, n model_id, uuid, stem AS name, name file_name"},
        "n || '/' || name",
        "n || '/conversions/' || stem || '-' || (ARRAY['thumb', 'thumb', 'preview'])[owner] || '.jpg'",
        (".gitignore",),
    ),
    "carrierwave": Layout(
        {"users": "n id, login || n username, name avatar"},
        "'user/avatar/' || n || '/' || name",
        "'user/avatar/' || n || '/' || (ARRAY['thumb_', 'thumb_', 'square_'])[owner] || name",
        ("tmp/1790000000-4411-0002/Menu2.gif",),
    ),
    "shrine": Layout(
        {
            "photos": """n id, json_build_object('id', hash || '.' || ext, 'storage', 'store',
                                                 'metadata', json_build_object('filename', name), 'derivatives',
                         json_build_object('small', json_build_object('id', left(sha, 32) || '.jpg'),
                                           'large', json_build_object('id', right(sha, 32) || '.jpg'))
                         )::text image_data"""
        },
        "'store/' || hash || '.' || ext",
        "'store/' || left(sha, 32) || '.jpg', 'store/' || right(sha, 32) || '.jpg'",
        ("cache/5d0f6bb1c2d94a7e8c11.jpg",),
    ),
    "ghost": Layout(
        {"posts": "n id, '__GHOST_URL__/content/images/' || month || '/' || name feature_image"},
        "month || '/' || name",
        "month || '/' || stem || '_o.' || ext, 'size/w' || 300 * owner || '/' || month || '/' || name",
    ),
    "wordpress": Layout(
        {"postmeta": "n id, '_wp_attached_file' meta_key, month || '/' || name meta_value"},
        "month || '/' || name",
        "month || '/' || stem || '-150x150.' || ext, month || '/' || stem || '-300x' || 200 + n || '.' || ext",
        after="INSERT INTO postmeta VALUES (70, '_edit_lock', '1790000000:1'), (71, '_thumbnail_id', '2')",
    ),
    "outline": Layout(
        {"attachments": """uuid id, 'uploads/' || md5(login)::uuid || '/' || uuid || '/' || name AS key"""},
        "'uploads/' || md5(login)::uuid || '/' || uuid || '/' || name",
        unit="uuid",
    ),
    "open_webui": Layout({"file": "n id, uuid, name filename"}, "uuid || '_' || name"),
    "vikunja": Layout({"files": "n id, name", "tasks": "n id, stem title", "labels": "n id"}, "n::text"),
    "linkwarden": Layout(
        {"links": 'n id, owner "collectionId", stem title', "tags": "n + 2 id"},
        "'archives/links/' || owner || '/' || n || '.pdf'",
        "'archives/preview/' || owner || '/' || n || '.jpeg'",
    ),
    "karakeep": Layout(
        {"assets": """uuid id, left(md5(login), 24) "userId", 'image/jpeg' "contentType" """},
        "left(md5(login), 24) || '/' || uuid || '/asset.bin'",
        "left(md5(login), 24) || '/' || uuid || '/metadata.json'",
        unit="uuid",
    ),
    "supabase": Layout(
        {
            "objects": "n id, CASE WHEN n < 1000 THEN 'photos' ELSE 'papers' END bucket_id,"
            "login || '/' || name AS name, uuid AS version"
        },
        "'stub/stub/' || CASE WHEN n < 1000 THEN 'photos/' ELSE 'papers/' END || login || '/' || name || '/' || uuid",
    ),
    "ckan": Layout(
        {"resource": "uuid id, name url, 'upload' url_type"},
        "'resources/' || left(uuid::text, 3) || '/' || substr(uuid::text, 4, 3) || '/' || substr(uuid::text, 7)",
        after="INSERT INTO resource VALUES (md5('x')::uuid, 'https://far.example/a.csv', NULL)",
        unit="uuid",
    ),
    "zammad": Layout(
        {"store_files": "n id, sha"},
        "concat_ws('/', left(sha, 4), substr(sha, 5, 4), substr(sha, 9, 5), substr(sha, 14, 5), substr(sha, 19, 7),"
        "substr(sha, 26, 7), substr(sha, 33))",
    ),
    "prestashop": Layout(
        {"ps_image": "n + 10 id"},
        "'p/' || regexp_replace((n + 10)::text, '(.)', '\\1/', 'g') || n + 10 || '.jpg'",
        "'p/' || regexp_replace((n + 10)::text, '(.)', '\\1/', 'g') || n + 10 || '-home_default.jpg'",
        unit="(n + 10)",
    ),
    "paperclip_with_names_that_are_numbered_like_the_ids": Layout(
        {"products": "n id, 'p' || n % 1000 || '.' || ext image_file_name"},
        "'products/' || n || '/original/p' || n % 1000 || '.' || ext",
        "'products/' || n || '/product/p' || n % 1000 || '.' || ext",
    ),
    "mealie": Layout(
        {"recipes": "uuid id"},
        "uuid || '/images/original.webp'",
        "uuid || '/images/min-original.webp'",
        unit="uuid",
    ),
    "a_folder_with_one_file_and_its_metadata": Layout(
        {"docs": "n id, json_build_object('file_id', uuid, 'path', 'default/' || uuid, 'filename', name) content"},
        "uuid || '/file'",
        "uuid || '/metadata.json'",
    ),
    "a_sidecar_for_each_file": Layout(
        {"emoji": "n id, name file_name"}, "'emoji/' || name", "'emoji/' || name || '.original'"
    ),
    "bugzilla": Layout({"attachments": "n id"}, "'group.' || lpad((n % 100)::text, 2, '0') || '/attachment.' || n"),
    "two_small_numbers": Layout(
        {"scans": "n + 50 id, 1 + n / 3 book_id, 1 + n % 3 number"},
        "'books/' || 1 + n / 3 || '/page-' || lpad((1 + n % 3)::text, 3, '0') || '.png'",
        unit="(n + 50)",
    ),
    "an_extension_from_the_type": Layout(
        {"media": "n id, 'image/' || (ARRAY['png', 'gif', 'jpeg'])[owner] mime"},
        "n || '.' || (ARRAY['png', 'gif', 'jpg'])[owner]",
    ),
    "jira": Layout(
        {"fileattachment": "n + 10000 id, name filename"},
        "CASE WHEN n < 1000 THEN 'OPS' ELSE 'WEB' END || '/10000/OPS-' || owner || '/' || n + 10000",
        unit="(n + 10000)",
    ),
    "a_url_beside_the_path": Layout(
        {"images": "n id, month || '/' || name path, '/up/' || month || '/' || name url"}, "month || '/' || name"
    ),
    "a_name_that_is_cleaned_before_it_is_stored": Layout(
        {"attachments": "n id, replace(name, '_', ' ') filename"}, "'attachment/file/' || n || '/' || name"
    ),
    "an_id_in_thousands": Layout(
        {"documents": "n id, ext", "people": "n id"}, "lpad((n / 1000)::text, 3, '0') || '/' || n || '.' || ext"
    ),
    "an_id_that_is_only_folders": Layout(
        {"scans": "n id, 'application/pdf' mime_type"},
        "regexp_replace(lpad(n::text, 8, '0'), '(..)', '\\1/', 'g') || 'content.bin'",
    ),
    "a_folder_for_each_row": Layout({"uploads": "n id, uuid"}, "uuid || '/' || left(sha, 9) || '.' || ext"),
    "some_rows_lie_with_another_provider": Layout(
        {"files": "n id, hash || '.' || ext AS name, 'local' provider"},
        "hash || '.' || ext",
        after="INSERT INTO files VALUES (70, md5('far') || '.jpg', 's3')",
    ),
    "deleted_rows_have_lost_their_files": Layout(
        {"files": "n id, name, NULL::timestamptz deleted_at"},
        "n || '-' || name",
        after="INSERT INTO files VALUES (70, 'gone.jpg', now())",
    ),
    "a_dump_and_a_copy_lie_beside_the_uploads": Layout(
        {"documents": "n id, name"},
        "login || '/' || name",
        others=("backups/site.sql.gz", "backups/Menu.jpg", *(f"exports/{n}.zip" for n in range(1, 4))),
    ),
}


def seeded(numbers, statement):
    return f"SET seed.numbers = '{{{numbers}}}'; {statement}"


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_learnt(site, name):
    layout = LAYOUTS[name]
    site.sql(SEEDS)
    for table, columns in layout.tables.items():
        site.sql(seeded("1,2,3,4,5", f"CREATE TABLE {table} AS SELECT {columns} FROM seeds()"))
        site.sql(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    if layout.after:
        site.sql(layout.after)
    paths = f"SELECT {layout.main}, {layout.extras} FROM seeds()"
    lost = add_files(site, seeded("1,2,3,4,5", paths))[0]
    site.files(*(f"up/{path}" for path in layout.others))
    init(site)

    for table, columns in layout.tables.items():
        site.sql(seeded("1207", f"INSERT INTO {table} SELECT {columns} FROM seeds()"))
    add_files(site, seeded("1207", paths))
    remove(site, lost)
    stray = add_files(site, seeded("901", f"SELECT {layout.main} FROM seeds()"))
    unit = site.value(seeded("1", f"SELECT {layout.unit}::text FROM seeds()"))
    assert by_condition(site.check()) == {"phantom": [unit], "stray_file": stray}
