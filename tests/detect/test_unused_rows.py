"""Rows that nothing uses, and relations to large objects."""

import pytest

from stocktake.core.errors import ConfigError, Refused
from stocktake.core.model import Decisions
from stocktake.db.reader import Reader
from stocktake.detect import unused
from stocktake.site.survey import Site
from tests.support.site import found, registry

MEDIA = "registry.media = { unused = true, files = { root = 'up', column = 'path' } }\n"
UUIDS = "md5(n::text)::uuid"


def media(site, sql="", config=MEDIA, *, key="n", path="'m/picture-' || n || '.jpg'", count=3):
    """Each row names its own file in two columns."""
    site.sql(f"""CREATE TABLE media AS SELECT {key} id, {path} path, 'Picture ' || n title, '/up/' || {path} url
                 FROM generate_series(1, {count}) n; ALTER TABLE media ADD PRIMARY KEY (id); {sql}""")
    site.files(*(f"up/{path}" for path in site.column("SELECT path FROM media")))
    site.configure(config)


def unused_rows(report):
    return found(report).get("unused_row:media", [])


def left_out(report):
    return " ".join(registry(report, "media")["details"].get("left_out", []))


def ask(site, question, units):
    config = site.config()
    with Reader(config.urls.watched, config.scan) as reader:
        surveyed = Site.survey(config, reader, Decisions())
        return question(surveyed, surveyed.registries["media"], units)


@pytest.mark.parametrize(
    ("sql", "config"),
    [
        ("CREATE TABLE posts (cover int REFERENCES media); INSERT INTO posts VALUES (2), (NULL)", ""),
        (
            "ALTER TABLE media ADD up int REFERENCES media; UPDATE media SET up = greatest(id, 2)",
            "",
        ),
        (
            """ALTER TABLE media ADD UNIQUE (id, title); CREATE TABLE posts AS SELECT 2 a, 'Picture 2' b;
               ALTER TABLE posts ADD FOREIGN KEY (a, b) REFERENCES media (id, title)""",
            "",
        ),
        (
            "CREATE TABLE posts AS SELECT n::text cover, n = 2 ours FROM generate_series(1, 2) n",
            "[registry.posts]\nwhere = 'false'\nrelations = [{ column = 'cover', to = 'media.id', where = 'ours' }]",
        ),
        (
            "CREATE TABLE posts (id int PRIMARY KEY, kind text); INSERT INTO posts VALUES (1, 'posts'), (2, 'media')",
            "registry.posts.relations = [{ column = 'id', table_from = 'kind' }]",
        ),
        (
            "CREATE TABLE posts AS SELECT '<img src=\"/assets/2?w=1\">' body",
            "registry.posts.links = { column = 'body', prefix = '/assets/', to = 'media.id' }",
        ),
        (
            "CREATE TABLE posts AS SELECT '<img src=\"/up/m/picture-2.jpg\">' body",
            "mentions.skip = ['posts']\nregistry.posts.links = { column = 'body', prefix = '/up/', root = 'up' }",
        ),
        ("CREATE TABLE drafts AS SELECT '![](PICTURE-2.jpg)' body", ""),
        ("UPDATE media SET title = 'after picture-2.jpg' WHERE id = 3", ""),
        (
            "CREATE TABLE posts AS SELECT 'm/picture-2.jpg' cover",
            "registry.posts.files = { root = 'up', column = 'cover' }",
        ),
        (
            "CREATE TABLE posts AS SELECT 2 cover",
            "registry.posts.files = { root = 'up', template = 'm/picture-{cover}.jpg' }",
        ),
        (
            "CREATE TABLE posts AS SELECT 'picture-2.jpg' cover",
            "registry.posts.files = { root = 'up/m', column = 'cover' }",
        ),
        (
            "ALTER TABLE media ADD poster text; UPDATE media SET poster = 'picture-2.jpg' WHERE id = 3",
            "registry.posters = { table = 'media', files = { root = 'up/m', column = 'poster' } }",
        ),
        (
            """CREATE TABLE videos (PRIMARY KEY (id)) INHERITS (media);
               INSERT INTO videos SELECT * FROM media WHERE id = 2; DELETE FROM ONLY media WHERE id = 2;
               CREATE TABLE posts (clip int REFERENCES videos); INSERT INTO posts VALUES (2)""",
            "",
        ),
        (
            "CREATE VIEW pictures AS TABLE media; CREATE TABLE posts AS SELECT 2 cover",
            "registry.posts.relations = [{ column = 'cover', to = 'pictures.id' }]",
        ),
    ],
)
def test_each_kind_of_use_counts(site, sql, config):
    media(site, sql, MEDIA + config)
    assert found(site.check()) == {"unused_row:media": ["1", "3"]}


def test_a_long_key_and_owned_and_derived_files_are_searched_for(site):
    rule = "column = 'path', owns = ['sizes/{title}/*'], derived = '(?P<stem>.+)_small'"
    media(site, config=MEDIA.replace("column = 'path'", rule), key=UUIDS, count=4)
    site.files("up/sizes/Picture 1/wide.jpg", "up/m/picture-2_small.jpg", "up/m/picture-4_small.jpg")
    site.sql("CREATE TABLE posts AS SELECT 'wide.jpg, picture-2_small.jpg and ' || md5('3') body")
    [last] = site.column("SELECT id::text FROM media WHERE title = 'Picture 4'")
    [finding] = site.check().findings
    assert finding.units == [last]
    assert "too short" not in finding.summary
    assert [each.rpartition("/")[2] for each in ask(site, unused.existing_files, [last])[last]] == [
        "picture-4.jpg",
        "picture-4_small.jpg",
    ]


def test_a_long_number_is_searched_for_in_columns_of_numbers(site):
    media(site, "CREATE TABLE posts AS SELECT 109000000000000002 cover", key="109000000000000000 + n")
    assert unused_rows(site.check()) == ["109000000000000001", "109000000000000003"]


def test_a_file_outside_the_root_is_searched_for_by_its_name(site):
    media(site)
    site.sql("""INSERT INTO media VALUES (4, 'https://cdn.example/hero.jpg?v=2'), (5, 'https://cdn.example/old.jpg');
                CREATE TABLE posts AS SELECT '<img src="//cdn.example/hero.jpg">' body""")
    assert unused_rows(site.check()) == ["1", "2", "3", "5"]


def test_a_thumbnail_of_an_owned_file_is_searched_for(site):
    rule = "column = 'path', owns = ['pages/{id}/cover.png'], derived = '(?P<stem>.+)_small'"
    media(site, "CREATE TABLE posts AS SELECT '/pages/2/cover_small.png' body", MEDIA.replace("column = 'path'", rule))
    site.files("up/pages/2/cover.png", "up/pages/2/cover_small.png")
    assert unused_rows(site.check()) == ["1", "3"]


def test_the_rule_of_a_dropped_table_refers_to_nothing(site):
    media(site, config=MEDIA + "registry.gone.files = { root = 'up', column = 'path' }")
    assert unused_rows(site.check()) == ["1", "2", "3"]


def test_rows_whose_files_share_a_name_are_told_apart(site):
    config = MEDIA.replace("column = 'path'", "template = '{id}/{name}'")
    media(site, "ALTER TABLE media ADD name text DEFAULT 'image.png'", config, path="n || '/image.png'", count=5)
    site.sql("CREATE TABLE posts AS SELECT unnest(ARRAY['/up/2/image.png', 'image.png of 4', 'image.png']) body")
    assert unused_rows(site.check()) == ["1", "3", "5"]


def test_the_finding_describes_each_row_and_a_new_file_is_pending(site):
    media(site)
    site.write("up/m/picture-2.jpg", age=0)
    [finding] = site.check().findings
    assert (finding.units, finding.evidence["bytes"]) == (["1", "3"], 36)
    detail = finding.unit_set.first(1)[0].detail
    assert detail.startswith("m/picture-1.jpg, 18 bytes, from 20")
    assert detail.endswith('(in "Picture 1")')


@pytest.mark.parametrize("obstacle", ["grant", "budget"])
def test_while_a_table_is_not_searched_no_row_is_unused_and_no_issue_resolves(site, obstacle):
    media(site)
    assert unused_rows(site.scan()) == ["1", "2", "3"]
    site.sql("CREATE TABLE payroll AS SELECT md5(n::text) note FROM generate_series(1, 9000) n")
    if obstacle == "grant":
        site.read_as("GRANT SELECT ON media TO {role}")
    else:
        site.configure(f"mentions.budget = '50 kB'\n{MEDIA}")
    report = site.scan()
    [finding] = report.findings
    assert (finding.coalesce_key, report.exit_code) == ("unverifiable:media", 3)
    assert "unused rows are not checked" in finding.summary
    assert "public.payroll" in finding.summary
    assert site.column("SELECT status FROM stocktake.system_issues") == ["open", "open"]


def test_columns_that_look_like_references_stop_a_removal(site):
    posts = """CREATE TABLE authors (id int PRIMARY KEY); CREATE TABLE posts AS
        SELECT 1 media_id, 2 cover_id, ARRAY[1] "mediaIds", 7 media_count, 1 author_id, 900 tenant_id, 'x' media"""
    media(site, posts)
    [finding] = site.check().findings
    assert finding.evidence["columns_without_relation"] == ["posts.media_id", "posts.cover_id", "posts.mediaIds"]
    assert "too short to be searched for" in finding.summary
    with pytest.raises(Refused, match=r"posts\.cover_id"):
        ask(site, unused.reasons_to_stay, ["3"])
    related = "registry.posts.relations = [{ column = 'media_id', to = 'media.id' }]"
    site.configure(f"mentions.skip = ['posts.cover_id', 'posts.mediaIds']\n{MEDIA}{related}")
    site.sql("UPDATE posts SET media = 'picture-2.jpg'")
    assert ask(site, unused.reasons_to_stay, ["1", "2", "3", "4"]) == {
        "1": "public.posts.media_id refers to it",
        "2": "public.posts.media mentions it",
        "4": "it is no longer a row of media",
    }


def test_a_bare_integer_looks_like_a_reference_if_it_could_be_one_to_an_unused_row(site):
    posts = """CREATE TABLE posts AS SELECT n id, 20 + n banner, n AS position, 900 * n AS views, 30 logo, 30 cover
        FROM generate_series(1, 3) n; ALTER TABLE posts ADD FOREIGN KEY (cover) REFERENCES media"""
    media(site, posts, count=40)
    [finding] = site.check().findings
    assert finding.evidence["columns_without_relation"] == ["posts.banner"]
    with pytest.raises(Refused, match=r"posts\.banner"):
        ask(site, unused.reasons_to_stay, ["21"])


def test_a_column_that_a_rule_reads_as_a_size_is_no_reference(site):
    media(site, "CREATE TABLE docs AS SELECT 1 id, 'a.txt' path, 10 bytes", count=40)
    site.write("docs/a.txt")
    site.configure(f"{MEDIA}\nregistry.docs.files = {{ root = 'docs', column = 'path', size = 'bytes' }}")
    [finding] = site.check().findings
    assert "columns_without_relation" not in finding.evidence


def test_tables_of_very_many_partitions_are_read_in_parts(site, monkeypatch):
    monkeypatch.setattr("stocktake.db.inventory.LOCK_SHARE", 0)
    monkeypatch.setattr("stocktake.db.snapshot.LOCK_SHARE", 0)
    site.sql("""CREATE TABLE media (id int PRIMARY KEY, path text, parent int REFERENCES media) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF media FOR VALUES IN (1); CREATE TABLE rest PARTITION OF media DEFAULT;
        INSERT INTO media VALUES (1, 'a.jpg', NULL), (2, 'b.jpg', 1), (3, 'c.jpg', 3)""")
    site.files("up/a.jpg", "up/b.jpg", "up/c.jpg")
    site.configure(MEDIA)
    assert found(site.check()) == {"unused_row:media": ["2", "3"]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("registry.media.unused = true", "registry.media.unused needs `files`"),
        ("registry.media.remove = 'DELETE FROM media'", r"registry.media.remove.*%\(unit\)s"),
        (MEDIA.replace("unused", "table = 'pictures', unused"), "needs a whole table"),
    ],
)
def test_bad_options_are_named(site, config, message):
    media(site, "CREATE VIEW pictures AS TABLE media", config)
    with pytest.raises(ConfigError, match=message):
        site.check()


def test_init_relates_columns_of_large_objects(site):
    site.sql("""CREATE TABLE media AS SELECT n id, lo_from_bytea(71000 + n, 'zip') content,
                    lo_from_bytea(72000 + n, 'text')::text body, 'pg_class'::regclass::oid about, n::bigint size,
                    (73000 + n)::oid all_lost FROM generate_series(1, 6) n;
                ALTER TABLE media ADD PRIMARY KEY (id); SELECT lo_unlink(71002), lo_unlink(72003)""")
    site.run("init")
    assert [each.column for each in site.config().registry["media"].relations] == ["content", "body", "all_lost"]
    site.sql("UPDATE media SET all_lost = NULL")
    site.read_as("GRANT SELECT ON media TO {role}")
    report = site.check()
    assert found(report) == {"missing_relation:media": ["2", "3"]}
    assert "vacuumlo" in left_out(report)
