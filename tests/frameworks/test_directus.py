import pytest

from stocktake.frameworks.directus import Directus
from tests.support.directus import DIRECTUS, NEW_COLLECTION, append, codes, lay_out_directus
from tests.support.site import found


@pytest.fixture
def directus(site):
    lay_out_directus(site)
    site.run("init --files uploads")
    return site


@pytest.mark.parametrize(
    ("damage", "findings"),
    [
        ("SELECT", {}),
        ("DELETE FROM authors", {"missing_relation:posts": ["1"]}),
        ("DELETE FROM posts", {"missing_relation:blocks": ["1"]}),
        ("DROP TABLE blocks", {"missing_table:blocks": ["blocks"]}),
        ("DROP TABLE authors", {"missing_table:authors": ["authors"], "missing_relation:posts": ["1"]}),
        ("CREATE TABLE scratch (x int)", {"unregistered:public.scratch": ["public.scratch"]}),
        ("UPDATE directus_files SET filesize = 5", {"file_mismatch:directus_files": ["1"]}),
        ("UPDATE directus_files SET created_on = '2020-01-01'", {"phantom:directus_files": ["3"]}),
        ("INSERT INTO directus_files VALUES (4, 's3', 'far.png')", {"unmonitored:directus_files@s3": 1}),
        (
            "ALTER TABLE authors ADD boss int DEFAULT 9; "
            "ALTER TABLE authors ADD FOREIGN KEY (boss) REFERENCES authors NOT VALID",
            {"missing_relation:authors": ["1"]},
        ),
    ],
)
def test_directus_faults(directus, damage, findings):
    directus.sql(damage)
    assert found(directus.check()) == findings


def test_collections_come_and_go_without_editing(directus):
    directus.sql(NEW_COLLECTION)
    assert found(directus.check()) == {}
    directus.sql("UPDATE notes SET post = 9")
    assert found(directus.check()) == {"missing_relation:notes": ["1"]}
    directus.sql("""
        DROP TABLE notes, blocks; DELETE FROM directus_collections WHERE collection IN ('notes', 'blocks');
        DELETE FROM directus_fields WHERE collection IN ('notes', 'blocks')""")
    report = directus.check()
    assert (found(report), codes(report)) == ({}, {"authors", "posts", "directus_files"})


def test_a_collection_made_during_the_survey_is_not_missing(directus, monkeypatch):
    read, pending = Directus.rules, [NEW_COLLECTION]

    def create_then_read(self):
        while pending:
            directus.sql(pending.pop())
        return read(self)

    monkeypatch.setattr(Directus, "rules", create_then_read)
    report = directus.check()
    assert found(report) == {}
    assert "notes" in codes(report)


def test_the_files_own_detail_wins(directus):
    append(
        directus,
        "[registry.articles]\ntable = 'posts'\nrelations = [{ column = 'editor', to = 'authors.id', required = true }]",
    )
    directus.sql("UPDATE posts SET editor = NULL")
    report = directus.check()
    assert found(report) == {"missing_relation:articles": ["1"]}
    assert "posts" not in codes(report)


def test_unreadable_directus_tables_resolve_nothing(directus):
    append(directus, "[registry.posts]\nrelations = [{ column = 'id', to = 'posts.id' }]")
    directus.sql("DELETE FROM authors; DROP TABLE blocks")
    directus.scan()
    directus.read_as(
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}; REVOKE ALL ON directus_relations FROM {role}"
    )
    assert found(directus.scan()) == {"unverifiable:public.directus_collections": 1, "unverifiable:posts": 1}
    assert directus.column("SELECT DISTINCT status FROM stocktake.system_issues") == ["open"]


def test_a_location_is_monitored_once_init_is_given_its_folder(directus):
    directus.sql("INSERT INTO directus_files VALUES (4, 'nas', 'far.png', 4), (5, 'nas', 'lost.png', 4)")
    directus.write("nas/far.png", "data")
    directus.scan()
    directus.run("init --force --files nas --files uploads")
    assert found(directus.scan()) == {"phantom:directus_files.nas": ["5"]}
    assert directus.value("SELECT status FROM stocktake.system_issues WHERE sub_class = 'unmonitored'") == "resolved"


def test_a_new_directus_with_no_uploads_is_ready_for_them(site):
    site.sql(DIRECTUS + "TRUNCATE directus_files")
    (site.folder / "uploads").mkdir()
    site.run("init --files uploads")
    site.files("uploads/stray.png")
    assert found(site.check()) == {"stray_file:directus_files": ["stray.png"]}


def test_the_wrong_folder_makes_no_phantoms(site):
    site.sql(DIRECTUS + "INSERT INTO directus_files SELECT n, 'local', n || '.png' FROM generate_series(10, 20) n")
    site.files("themes/site.css")
    site.run("init --files themes")
    assert found(site.check()) == {"unmonitored:directus_files@local": 1, "unmonitored:themes": 1}


def test_directus_off_the_search_path(site):
    lay_out_directus(site, "CREATE TABLE posts (id int PRIMARY KEY); CREATE SCHEMA cms; SET search_path = cms;")
    site.run("init --files uploads")
    assert found(site.check()) == {}
    site.sql("DELETE FROM cms.authors")
    assert found(site.check()) == {"missing_relation:cms.posts": ["1"]}
