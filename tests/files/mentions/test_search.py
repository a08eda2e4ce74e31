"""Files that no rule refers to, but something in the database does."""

import os
import tomllib
from datetime import timedelta

import psycopg
import pytest

from stocktake.core.model import Selection
from stocktake.files.mentions import columns, run
from stocktake.runs.scan import run_scan
from tests.support.site import DOCS_CONFIG, found, registry


def strays(report):
    return found(report).get("stray_file:docs", [])


def said(report):
    details = registry(report, "docs")["details"]
    return " ".join([*details.get("notes", []), *details.get("left_out", [])])


def keeping_columns(report):
    [root] = registry(report, "docs")["details"]["roots"]
    return list(root["mentioned_in"])


@pytest.mark.parametrize(
    "table",
    [
        "CREATE TABLE t AS SELECT 'see kept.pdf' v",
        """CREATE TABLE t AS SELECT '{"a": ["\\u006bept.pdf"]}'::json v""",
        """CREATE TABLE t AS SELECT '{"kept.pdf": 1}'::jsonb v""",
        "CREATE TABLE t AS SELECT '<a href=\"kept.pdf\"/>'::xml v",
        "CREATE TABLE t AS SELECT '{{a,kept.pdf},{NULL,b}}'::varchar[] v",
        "CREATE DOMAIN d AS jsonb; CREATE DOMAIN e AS d; CREATE TABLE t AS SELECT '\"kept.pdf\"'::e v",
        "CREATE TYPE upload AS (name text, size int); CREATE TABLE t AS SELECT ('kept.pdf', 1)::upload v",
        "CREATE TYPE logo AS ENUM ('kept.pdf'); CREATE TABLE t AS SELECT 'kept.pdf'::logo v",
        """CREATE EXTENSION file_fdw; CREATE SERVER s FOREIGN DATA WRAPPER file_fdw;
           CREATE FOREIGN TABLE t (v text) SERVER s OPTIONS (program 'echo kept.pdf')""",
        "CREATE MATERIALIZED VIEW t AS SELECT 'kept.pdf' v; CREATE MATERIALIZED VIEW u AS SELECT '' v WITH NO DATA",
        """CREATE SCHEMA "Odd %s"; CREATE TABLE "Odd %s"."a b" AS SELECT 'KEPT.PDF' "c$1" """,
        "CREATE TABLE p (id int); CREATE TABLE c (v text) INHERITS (p); INSERT INTO c VALUES (1, 'kept.pdf')",
        """CREATE TABLE a (v text); CREATE TABLE b (v text); CREATE TABLE c () INHERITS (a);
           INSERT INTO c VALUES ('kept.pdf'); ALTER TABLE c INHERIT b; ALTER TABLE c NO INHERIT a""",
        r"CREATE TABLE t AS SELECT '\000\377\010kept.pdfq\000'::bytea v",
        "CREATE DOMAIN d AS bytea; CREATE TABLE t AS SELECT ARRAY['a'::d, 'kept.pdf'] v",
        "CREATE TABLE t AS SELECT v::bytea FROM (VALUES ('kept.pdf'), (rpad('stray.pdf', 1100000))) given (v)",
        "SELECT lo_from_bytea(0, v::bytea) FROM (VALUES (lpad('kept.pdf', 2052)), (rpad('stray.pdf', 1100000))) g (v)",
        """CREATE TABLE p (v text) PARTITION BY LIST (v); CREATE TABLE c PARTITION OF p DEFAULT;
           INSERT INTO p VALUES ('kept.pdf')""",
    ],
)
def test_every_kind_of_column_and_table_is_searched(site, table):
    site.docs(["a.pdf"], ["a.pdf", "kept.pdf", "stray.pdf"])
    site.sql(table)
    report = site.check()
    assert strays(report) == ["stray.pdf"]
    assert registry(report, "docs")["actual"] == 2


def test_a_uuid_column_keeps_the_file_that_is_named_after_it(site):
    site.docs(["a.pdf"], ["a.pdf", "a0eebc999c0b4ef8bb6d6bb9bd380a11.png"])
    site.sql("CREATE TABLE avatars AS SELECT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid id")
    report = site.check()
    assert found(report) == {}
    assert keeping_columns(report) == ["public.avatars.id"]


@pytest.mark.parametrize(
    ("text", "stray"),
    [
        ("/up/old year/form.pdf", ["2024/form.pdf", "x/old year/form.pdf"]),
        ("https:\\/\\/example.org\\/old%20year\\/form.pdf", ["2024/form.pdf", "x/old year/form.pdf"]),
        ("/up/x/old year/form.pdf", ["2024/form.pdf"]),
        ("/up/2024/FORM.pdf", ["x/old year/form.pdf"]),
        ("/up/link/form.pdf", ["x/old year/form.pdf"]),
        ("/up/elsewhere/form.pdf", []),
        ("form.pdf", []),
    ],
)
def test_the_longest_tail_that_names_a_file_decides(site, text, stray):
    site.docs(["old year/form.pdf"], ["old year/form.pdf", "x/old year/form.pdf", "2024/form.pdf"])
    os.symlink("2024", site.folder / "up/link")
    site.sql("CREATE TABLE notes (body text)")
    site.sql("INSERT INTO notes VALUES (%s)", [f"See <{text}>."])
    assert strays(site.check()) == stray


def test_a_value_that_is_another_files_whole_name_is_no_mention(site):
    site.docs(["final report.pdf"], ["final report.pdf", "report.pdf"])
    assert strays(site.check()) == ["report.pdf"]


def test_the_store_itself_keeps_nothing_alive(site):
    site.docs(["a.pdf"], ["a.pdf", "stray.pdf"])
    site.scan()
    assert strays(site.check()) == ["stray.pdf"]


@pytest.mark.parametrize("skip", ["log", "l*", "public.log", "log.line", "*.log.l*"])
def test_skip_takes_tables_and_columns(site, skip):
    site.docs(["a.pdf"], ["a.pdf", "old.pdf", "kept.pdf"], f"mentions.skip = ['{skip}']\n{DOCS_CONFIG}")
    site.sql("CREATE TABLE log AS SELECT 'deleted old.pdf' line; CREATE TABLE notes AS SELECT 'kept.pdf' line")
    report = site.check()
    assert strays(report) == ["old.pdf"]
    assert f"passed over {skip}" in said(report)


def test_a_check_reads_the_smallest_tables_first_and_a_plan_reads_all(site, cleanup):
    config = f"mentions.budget = '50 kB'\nscan.grace = '0s'\n{DOCS_CONFIG}"
    site.docs(["a.pdf"], ["a.pdf", "near.pdf", "far.pdf", "stray.pdf"], config)
    site.sql("CREATE TABLE a_big AS SELECT md5(n::text) v FROM generate_series(1, 9000) n UNION ALL SELECT 'far.pdf'")
    site.sql("CREATE TABLE z_small AS SELECT 'near.pdf' v")
    report = cleanup.scan()
    assert strays(report) == ["far.pdf", "stray.pdf"]
    assert "before it had read public.a_big." in said(report)
    assert cleanup.states(cleanup.propose("stray_file:docs", "quarantine", "**")) == {"stray.pdf": "planned"}


def test_many_candidates_and_large_tables_are_taken_in_parts(site, monkeypatch):
    monkeypatch.setattr(run, "CANDIDATES_OF_A_SCAN", 2)
    monkeypatch.setattr(columns, "_PAGE_BYTES", 1)
    site.docs(["a.pdf"], ["a.pdf", *(f"f{number}.pdf" for number in (1, 999, 1000, 1001, 2500, 2501))])
    site.sql("""CREATE TABLE t AS SELECT n % 3 a, n::text b, 'f' || n || '.pdf' v FROM generate_series(1, 2500) n;
                ALTER TABLE t ADD PRIMARY KEY (a, b)""")
    assert strays(site.check()) == ["f2501.pdf"]


def test_a_scan_searches_again_only_after_a_day_or_for_other_candidates(site, monkeypatch):
    site.docs(["a.pdf"], ["a.pdf", "one.pdf", "two.pdf", "three.pdf"])
    site.sql("CREATE TABLE notes AS SELECT 'one.pdf' body")
    assert strays(site.scan()) == ["three.pdf", "two.pdf"]
    site.sql("UPDATE notes SET body = 'two.pdf'")
    assert strays(site.scan()) == ["three.pdf", "two.pdf"]
    site.files("up/four.pdf")
    assert strays(site.scan()) == ["four.pdf", "one.pdf", "three.pdf"]
    assert strays(site.scan()) == ["four.pdf", "one.pdf", "three.pdf"]
    site.sql("UPDATE notes SET body = 'three.pdf'")
    monkeypatch.setattr(run, "SEARCH_AGAIN_AFTER", timedelta())
    assert strays(site.scan()) == ["four.pdf", "one.pdf", "two.pdf"]


def test_tables_that_cannot_be_read_are_named_and_the_rest_is_searched(site):
    site.docs(["a.pdf"], ["a.pdf", "kept.pdf", "stray.pdf"], f"scan.lock_timeout = '50ms'\n{DOCS_CONFIG}")
    site.sql("""
        CREATE TABLE users AS SELECT 'kept.pdf' avatar, '' password; CREATE TABLE busy (v text);
        CREATE TABLE tenants (v text); ALTER TABLE tenants ENABLE ROW LEVEL SECURITY; CREATE TABLE numbers (n int);
        CREATE TABLE parted (v text) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF parted DEFAULT""")
    site.read_as("GRANT SELECT ON docs, busy, tenants, parted TO {role}; GRANT SELECT (avatar) ON users TO {role}")
    with site.connect() as other:
        other.execute("LOCK TABLE busy")
        report = site.check()
    assert strays(report) == ["stray.pdf"]
    for expected in ("public.users (the role may not read password)", "public.tenants (row-level", "public.busy ("):
        assert expected in said(report)
    assert "numbers" not in said(report)
    assert "part" not in said(report)


def test_a_row_whose_file_has_moved_keeps_it(site):
    site.docs(["a.pdf", "2023/b.pdf"], ["a.pdf", "2024/b.pdf"])
    assert found(site.check()) == {"phantom:docs": ["2"]}


@pytest.mark.parametrize(
    "value", ["'sheets/b.pdf'", "'https://example.org/media/sheets/b.pdf'", "ARRAY['sheets/b.pdf']"]
)
def test_an_unwatched_column_comes_with_the_toml_that_watches_it(site, value):
    config = "coverage.schemas = ['public']\n[[registry.docs.files]]\nroot = 'up'\ncolumn = 'path'\n"
    site.docs(["a.pdf"], ["a.pdf", "sheets/b.pdf", "c.pdf", "d.pdf"], config)
    site.sql(f"""CREATE TABLE items AS SELECT 1 id, {value} sheet, 'see c.pdf' note, '"d.pdf"'::jsonb extra""")
    report = site.scan()
    assert found(report) == {
        "unregistered:public.items": ["public.items"],
        "unwatched_column:public.items.sheet": ["sheets/b.pdf"],
    }
    toml = report.findings[-1].evidence["toml"]
    assert tomllib.loads(toml)["registry"]["items"]["files"][0]["root"] == "up"
    site.configure(config + toml)
    assert found(site.scan()) == {}
    assert site.column("SELECT DISTINCT status FROM stocktake.system_issues") == ["resolved"]


def test_an_unwatched_column_is_judged_when_its_root_is_scanned_by_another_run(site):
    site.docs(["a.pdf"], ["a.pdf", "b.pdf"], f"coverage.count_others = true\n{DOCS_CONFIG}")
    site.sql("CREATE TABLE items AS SELECT 'b.pdf' sheet")
    site.scan("docs")
    assert found(site.scan()) == {"unwatched_column:public.items.sheet": ["b.pdf"]}
    (site.folder / "up/b.pdf").unlink()
    site.scan("docs")
    with site.store() as store:
        run_scan(store, Selection(codes=frozenset()))
    assert site.column("SELECT status FROM stocktake.system_issues") == ["resolved"]


def test_a_mentioned_file_keeps_its_thumbnails(site):
    config = DOCS_CONFIG.replace("'path'", "'path', derived = '^(?P<stem>.+)_small'")
    site.docs(["a.png"], ["a.png", "b.png", "b_small.png", "c_small.png"], config)
    site.sql("CREATE TABLE notes AS SELECT 'b.png' body")
    assert strays(site.check()) == ["c_small.png"]


@pytest.mark.parametrize(
    ("definition", "place"),
    [
        ("CREATE VIEW v AS SELECT coalesce(path, 'it''s kept.pdf') FROM docs", "public.v.definition"),
        ("ALTER TABLE docs ALTER path SET DEFAULT 'it''s kept.pdf'", "public.docs.path"),
        (
            "CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ /* a user's\n file */ SELECT 'it''s kept.pdf' $$",
            "public.f.definition",
        ),
        *(
            (f"CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $f$ SELECT {value} $f$", "public.f.definition")
            for value in (
                "$$it's kept.pdf$$",
                "$q$'$q$ || 'it''s kept.pdf'",
                r"E'it\'s kept.pdf'",
                "'SELECT ''it''''s kept.pdf'''",
            )
        ),
        ("CREATE EXTENSION citext; CREATE TABLE t (a citext DEFAULT 'it''s kept.pdf')", "public.t.a"),
        ("CREATE FUNCTION f() RETURNS text RETURN '/up/it''s kept.pdf'", "public.f.definition"),
        (
            "CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ -- a user's file\n SELECT 'it''s kept.pdf' $$",
            "public.f.definition",
        ),
    ],
)
def test_views_defaults_and_functions_are_searched(site, definition, place):
    site.docs(["a.pdf"], ["a.pdf", "it's kept.pdf", "old.pdf"])
    site.sql(definition)
    report = site.check()
    assert strays(report) == ["old.pdf"]
    assert keeping_columns(report) == [place]
    site.configure(f"mentions.skip = ['{place}']\n{DOCS_CONFIG}")
    assert strays(site.check()) == ["it's kept.pdf", "old.pdf"]


@pytest.mark.parametrize(("own", "twin"), [("d/a b.jpg", "d/a+b.jpg"), ("d/caf\xe9.jpg", "d/cafe\u0301.jpg")])
def test_a_path_as_it_is_written_is_not_taken_for_its_twin(site, own, twin):
    site.docs([own], [own, twin])
    assert strays(site.check()) == [twin]
    site.sql("CREATE TABLE notes AS SELECT %s::text AS body", [f'<img src="/up/{twin}">'])
    assert strays(site.check()) == []


def test_the_thumbnail_of_a_linked_file_is_kept(site):
    config = DOCS_CONFIG.replace("'path'", "'path', derived = '(?P<stem>.+)_small'")
    links = "registry.posts.links = { column = 'body', prefix = '/media/', root = 'up' }"
    site.docs(["a.jpg"], ["a.jpg", "cat.jpg", "cat_small.jpg", "dog_small.jpg"], f"{config}\n{links}")
    site.sql("CREATE TABLE posts (id int PRIMARY KEY, body text); INSERT INTO posts VALUES (1, '![](/media/cat.jpg)')")
    assert list(found(site.check()).values()) == [["dog_small.jpg"]]


def test_large_objects_need_a_grant_or_a_skip(site):
    site.docs(["a.pdf"], ["a.pdf", "kept.pdf", "closed.pdf"])
    site.sql("SELECT lo_from_bytea(71001, 'kept.pdf'), lo_from_bytea(71002, 'closed.pdf')")
    site.read_as("GRANT SELECT ON docs TO {role}; GRANT SELECT ON LARGE OBJECT 71001 TO {role}")
    report = site.check()
    assert strays(report) == ["closed.pdf"]
    assert "pg_largeobject (the role may not read 1 large object)" in said(report)
    site.configure(f"mentions.skip = ['pg_largeobject']\n{DOCS_CONFIG}")
    report = site.check()
    assert strays(report) == ["closed.pdf", "kept.pdf"]
    assert "may not read" not in said(report)


def test_a_bad_byte_in_sql_ascii_hides_no_mention(site, monkeypatch):
    monkeypatch.setattr(columns, "_PAGE_BYTES", 1)
    with psycopg.connect(site.cluster.url(), autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {site.database}")
        connection.execute(f"CREATE DATABASE {site.database} ENCODING SQL_ASCII TEMPLATE template0")
    site.docs([], ["a.pdf", "café.pdf", "named.pdf", "stray.pdf"])
    site.sql(r"""ALTER TABLE docs ADD title text; INSERT INTO docs VALUES (1, 'a.pdf', ''), (2, 'lost.pdf', E'\xff');
        CREATE TABLE notes (body text PRIMARY KEY);
        INSERT INTO notes SELECT E'\xff' || n FROM generate_series(1, 1500) n UNION ALL SELECT E'\xff caf\xe9.pdf';
        CREATE FUNCTION f() RETURNS text LANGUAGE sql AS E'SELECT $$\xff named.pdf$$';""")
    report = site.check()
    assert found(report) == {"stray_file:docs": ["stray.pdf"], "phantom:docs": ["2"]}
    assert "incomplete" not in said(report)
