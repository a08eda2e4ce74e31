"""A small site in the layout of Directus."""

DIRECTUS = """
    CREATE TABLE directus_collections (collection varchar(64) PRIMARY KEY);
    CREATE TABLE directus_fields (collection varchar(64), field varchar(64), special text);
    CREATE TABLE directus_relations (many_collection text, many_field text, one_collection text,
                                     one_collection_field text, one_field text, junction_field text);
    CREATE TABLE directus_files (id int PRIMARY KEY, storage text, filename_disk text, filesize bigint, tus_id text,
                                 created_on timestamptz DEFAULT now() - interval '1 day');
    CREATE TABLE authors (id int PRIMARY KEY, code text); INSERT INTO authors VALUES (1, 'AU-1');
    CREATE TABLE posts (id int PRIMARY KEY, code text, editor int); INSERT INTO posts VALUES (1, 'PO-1', 1);
    CREATE TABLE blocks (id int PRIMARY KEY, item text, collection text); INSERT INTO blocks VALUES (1, '1', 'posts');
    INSERT INTO directus_collections VALUES ('authors'), ('posts'), ('blocks'), ('a_folder'), ('directus_files');
    INSERT INTO directus_fields VALUES ('authors', 'id'), ('posts', 'id'), ('blocks', 'id');
    INSERT INTO directus_relations VALUES ('posts', 'editor', 'authors', NULL), ('blocks', 'item', NULL, 'collection'),
                                          ('posts', 'dropped_field', 'authors', NULL);
    INSERT INTO directus_files VALUES (1, 'local', 'a.png', 4, NULL), (2, 'local', 'half.bin', 900, 'tus');
    INSERT INTO directus_files VALUES (3, 'local', NULL, NULL, NULL, now());
"""


NEW_COLLECTION = """
    CREATE TABLE notes (id int PRIMARY KEY, post int); INSERT INTO notes VALUES (1, 1);
    INSERT INTO directus_collections VALUES ('notes'); INSERT INTO directus_fields VALUES ('notes', 'id');
    INSERT INTO directus_relations VALUES ('notes', 'post', 'posts', NULL)
"""


def codes(report):
    return {result.code for result in report.registries}


def append(site, text):
    site.configure((site.folder / "stocktake.toml").read_text("utf-8") + text)


def lay_out_directus(site, before=""):
    site.sql(before + DIRECTUS)
    for name in ("a.png", f"a__{'0' * 40}.webp", "half.bin", "directus-health-file"):
        site.write(f"uploads/{name}", "data")
