import os
import sys

import pytest

from stocktake.catalog.hardcode.source_tree import MAX_SOURCE_CHARACTERS
from stocktake.core.errors import ConfigError
from tests.support.site import found

FAULT = "row = { 'record_count': 309 }\n"


@pytest.fixture
def web(site):
    site.write("web/clean.js", "f(row.record_count)")
    site.configure("hardcode.paths = ['web']")
    return site


def plant(site, *names):
    for name in names:
        site.write(name, FAULT)


def files_found(site):
    findings = found(site.check())
    units = findings.pop("hardcode:web", [])
    assert findings == {}
    return [unit.removesuffix(":1") for unit in units]


def test_codes_come_from_the_catalog_and_the_issue_resolves(web):
    web.sql("""CREATE TABLE log_2024 (); CREATE TABLE catalog (code text, source_location text);
        INSERT INTO catalog VALUES ('REG-01', 'log_2024'), ('log_2024', 'log_2024')""")
    web.configure("catalog.table = 'catalog'\nhardcode.paths = ['web']")
    web.write("web/a.ts", "f('CAT-001')\nf('REG-FAKE')\nf('log_2025')")
    assert found(web.scan()) == {"hardcode:web": ["web/a.ts:2"]}
    web.write("web/a.ts", "")
    web.scan()
    assert web.sql("SELECT entity_type, status FROM stocktake.system_issues") == [("path", "resolved")]


def test_dependencies_and_build_output_are_skipped_but_pages_with_such_names_are_not(web):
    plant(web, "web/a/node_modules/b/c.js", "web/dist/a.js", "web/build/a.js", "web/.nuxt/a.js", "web/a.min.js")
    plant(web, "web/env/lib/a.py", "web/app/coverage/a.js", "web/public/vendor/a.js", "web/notes.md")
    web.files("web/env/pyvenv.cfg", "web/app/package.json")
    plant(web, "web/pages/coverage/a.js", "web/pages/vendor/a.js")
    assert files_found(web) == ["web/pages/coverage/a.js", "web/pages/vendor/a.js"]


def test_ignore_files_count_above_within_and_below_the_path(web):
    web.write(".gitignore", "\ufeff/web/made/\r\n*.gen.js\r\n[z-a]\r\n!\r\n")
    web.write("web/.gitignore", "/top.js\n!made/in.js")
    web.write("web/a/.gitignore", "!kept.gen.js\nlocal.js")
    plant(web, "web/made/in.js", "web/x.gen.js", "web/top.js", "web/a/local.js")
    plant(web, "web/a/kept.gen.js", "web/a/top.js", "web/local.js")
    assert files_found(web) == ["web/a/kept.gen.js", "web/a/top.js", "web/local.js"]


def test_ignore_files_count_from_the_repositorys_root_and_no_higher(web):
    web.files("site/.git/HEAD")
    web.write(".gitignore", "a.js")
    web.write("site/.gitignore", "b.js")
    plant(web, "site/web/a.js", "site/web/b.js")
    web.configure("hardcode.paths = ['site/web']")
    assert found(web.check()) == {"hardcode:site/web": ["site/web/a.js:1"]}


def test_a_path_that_is_named_is_read_although_git_ignores_it(web):
    web.write(".gitignore", "web/")
    plant(web, "web/a.js")
    assert files_found(web) == ["web/a.js"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(web, encoding, line_end):
    web.write("web/a.py", f"# café\n\n{FAULT}".replace("\n", line_end).encode(encoding))
    assert found(web.check()) == {"hardcode:web": ["web/a.py:3"]}


def test_odd_entries_neither_hang_nor_fail(web):
    os.mkfifo(web.folder / "web/pipe.js")
    (web.folder / "web/loop").symlink_to(".")
    (web.folder / "web/dangling.js").symlink_to("nowhere")
    plant(web, os.fsdecode(b"web/caf\xe9.js"))
    assert files_found(web) == [r"web/caf\xe9.js"]


def test_a_file_over_the_limit_is_unverifiable_only_if_it_could_hold_a_fault(web):
    padding = " " * (2 * MAX_SOURCE_CHARACTERS - 10)
    web.write("web/big.js", padding)
    assert found(web.check()) == {}
    web.write("web/big.js", padding + FAULT)
    plant(web, "web/a.js")
    report = web.check()
    assert found(report) == {"unverifiable:web": 1, "hardcode:web": ["web/a.js:1"]}
    assert not report.extent.covers("hardcode:web")


@pytest.mark.parametrize("path", ["wbe", "empty", "notes.md", "broken.js"])
def test_what_cannot_be_read_is_not_clean(web, path):
    (web.folder / "empty").mkdir()
    web.write("notes.md")
    web.write("broken.js", "a = { record_count 309 )))")
    web.configure(f"hardcode.paths = ['{path}', 'web/clean.js']")
    assert found(web.check()) == {f"unverifiable:{path}": 1}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.svelte", "pages/b.html"], {"unverifiable:app": 1}),
        (["a.svelte", "node_modules/b/c.js"], {"unverifiable:app": 1}),
        (["a.unheard-of"], {"unverifiable:app": 1}),
        (["package.json", "node_modules/b/c.js", "node_modules/b/d.html"], {}),
        (["README.md", "made/a.js", "made/b.html"], {}),
    ],
)
def test_a_path_with_only_other_languages_is_not_clean(web, names, expected):
    web.write(".gitignore", "made/")
    plant(web, *(f"app/{name}" for name in names))
    web.configure("hardcode.paths = ['app']")
    assert found(web.check()) == expected


def test_an_unreadable_catalog_is_not_a_catalog_without_codes(web):
    web.sql("CREATE TABLE catalog (code text)")
    web.read_as()
    web.configure("catalog.table = 'catalog'\nhardcode.paths = ['web']")
    assert found(web.check()) == {"unverifiable:public.catalog": 1, "unverifiable:web": 1}


@pytest.mark.parametrize(("module", "option"), [("ast_grep_py", "paths"), ("sqlglot", "schemas")])
def test_a_missing_extra_is_named_before_anything_runs(web, monkeypatch, module, option):
    monkeypatch.setitem(sys.modules, module, None)
    web.configure(f"hardcode.{option} = ['web']")
    with pytest.raises(ConfigError, match="'code' extra"):
        web.check()
