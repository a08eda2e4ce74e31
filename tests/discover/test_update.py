"""`init --update`."""

import pytest

from tests.discover.sites import add_files, by_condition, init, remove, update
from tests.support.site import found

RULE = "# Ours.\n[registry.docs.files]\nroot = 'up'\ncolumn = 'path'\nignore = ['notes.txt']  # keep\n"


def docs(site, prefix=""):
    site.sql(
        f"CREATE TABLE docs AS SELECT n id, '{prefix}d/' || n || '.pdf' path, NULL cover FROM generate_series(1, 9) n"
    )
    site.sql("ALTER TABLE docs ADD PRIMARY KEY (id)")
    add_files(site, "SELECT 'd/' || id || '.pdf' FROM docs")


def add_covers(site):
    site.sql("UPDATE docs SET cover = 'covers/c' || id || '.jpg' WHERE id <= 3")
    add_files(site, "SELECT cover FROM docs")


def test_the_command_shows_the_difference_and_writes_it_once(site):
    docs(site)
    add_covers(site)
    site.configure(RULE)
    path = site.folder / "stocktake.toml"
    shown = site.run("init --update --print").stdout
    assert '+column = "cover"' in shown
    assert "notes.txt" not in shown
    assert path.read_text() == RULE
    assert shown in site.run("init --update").stdout
    written = path.read_text()
    assert written.startswith(RULE.replace("[registry.docs.files]", "[[registry.docs.files]]"))
    assert "lacks no rule" in site.run("init --update").stdout
    assert path.read_text() == written
    remove(site, "covers/c2.jpg")
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_a_root_that_had_no_files_gets_its_rule(site):
    site.sql("CREATE TABLE docs (id int PRIMARY KEY, path text)")
    (site.folder / "up").mkdir()
    init(site)
    site.sql("INSERT INTO docs VALUES (1, 'd/a.pdf'), (2, 'd/b.pdf'), (3, 'd/c.pdf')")
    site.files("up/d/a.pdf", "up/d/b.pdf")
    site.run("init --update")
    assert found(site.check()) == {"phantom:docs": ["3"]}


@pytest.mark.parametrize(
    "rule",
    [
        "path = \"'d/' || id || '.pdf'\"",
        "template = 'd/{id}.*'",
        "owns = ['{path}']",
        "column = 'path'\nwhere = 'id > 4'",
    ],
)
def test_a_rule_in_other_words_is_not_missing(site, rule):
    docs(site)
    site.configure(f"[registry.ours]\ntable = 'docs'\n[registry.ours.files]\nroot = './up/'\n{rule}")
    assert update(site) == []


def test_it_hides_no_finding(site):
    docs(site)
    site.configure(RULE)
    site.files("up/unknown/a.bin", "up/d/99.pdf")
    remove(site, "d/4.pdf")
    assert update(site) == []
    assert found(site.check()) == {"phantom:docs": ["4"], "stray_file:docs": ["d/99.pdf", "unknown/a.bin"]}


def test_thumbnails_and_tables_that_came_later_are_learnt(site):
    docs(site)
    init(site)
    add_files(site, "SELECT 'thumbs/' || id || '.webp' FROM docs")
    site.sql("CREATE TABLE tags (label text)")
    assert set(by_condition(site.check())) == {"stray_file", "unregistered"}
    update(site)
    assert found(site.check()) == {}
    assert update(site) == []


def test_rows_on_a_new_host_of_the_site_are_checked(site):
    docs(site, "/media/")
    init(site)
    site.sql("INSERT INTO docs SELECT n, 'https://cdn.example/m/d/' || n || '.pdf' FROM generate_series(11, 13) n")
    site.files("up/d/11.pdf", "up/d/12.pdf")
    update(site)
    assert found(site.check()) == {"phantom:docs": ["13"]}
    assert update(site) == []


def test_a_template_that_has_become_too_narrow_is_named(site):
    site.sql("CREATE TABLE docs AS SELECT n id, md5(n::text) || '.pdf' file FROM generate_series(1, 9) n")
    add_files(site, "SELECT CASE WHEN id < 4 THEN 'old/' ELSE 'y' || id || '/' END || file FROM docs")
    site.configure("[registry.docs.files]\nroot = 'up'\ntemplate = 'old/{file}'\n")
    assert "give that rule the template */{file}" in site.run("init --update").stderr


def test_an_index_that_came_later_is_mirrored_once(site):
    docs(site)
    site.sql("ALTER TABLE docs ADD body text; UPDATE docs SET body = 'The whole text of document ' || id")
    init(site)
    site.sql("""CREATE TABLE chunks AS SELECT id, id doc_id, body content, ARRAY[0.1, id, 0.3]::real[] embedding
                FROM docs; ALTER TABLE chunks ADD PRIMARY KEY (id)""")
    update(site)
    site.sql("DELETE FROM chunks WHERE id = 3")
    assert by_condition(site.check()) == {"unindexed": ["3"]}
    assert update(site) == []


def test_nothing_is_learnt_from_a_volume_that_is_not_mounted(site):
    docs(site)
    add_covers(site)
    site.configure(f"{RULE}marker = '.mounted'\n")
    assert ".mounted" in site.run("init --update", exit_code=3).stderr
    assert "cover" not in (site.folder / "stocktake.toml").read_text()
