"""Templates, `owns`, several rules and several roots."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.errors import ConfigError
from stocktake.core.model import Decisions
from stocktake.db.reader import Reader
from stocktake.detect.files.roots import roots
from stocktake.detect.files.stray import absent_files, referred_files, unclaimed_files
from stocktake.files.rule_query import RuleQuery
from stocktake.site.survey import Site
from tests.support.files import details
from tests.support.site import found, registry


def arrange(site, sql, files, rule):
    """A table `t` under one rule. Mentions are off, so that the rule alone keeps a file from being stray."""
    site.sql(sql)
    site.files(*(f"up/{name}" for name in files))
    site.configure(f"mentions.skip = '*'\n[registry.t.files]\nroot = 'up'\n{rule}")


@pytest.fixture
def root_of(site):
    readers = []

    def only_root():
        readers.append(Reader(site.config().urls.watched, site.config().scan))
        [root] = roots(Site.survey(site.config(), readers[-1], Decisions()))
        return root

    yield only_root
    for reader in readers:
        reader.close()


NAMED = "CREATE TABLE t (id serial PRIMARY KEY, file text); INSERT INTO t (file) VALUES ('a'), ('b'), ('c'), (NULL)"


def test_any_one_alternative_will_do_and_each_keeps_its_file(site):
    files = ["new/a", "old/2020/a", "old/2021/b", "old/2021/deep/c", "new/d"]
    arrange(site, NAMED, files, "template = ['new/{file}', 'old/*/{file}']")
    report = site.check()
    assert found(report) == {"phantom:t": ["3"], "stray_file:t": ["new/d", "old/2021/deep/c"]}
    assert details(report, "phantom:t") == {"3": "new/c or old/*/c is missing"}
    assert registry(report, "t")["actual"] == 5


def test_the_size_of_any_file_that_fits_will_do(site):
    sql = "CREATE TABLE t (id int PRIMARY KEY, meta json); INSERT INTO t VALUES (1, '{\"n\": 9}'), (2, '{\"n\": 99}')"
    arrange(site, sql, ["a/1", "long/1", "a/2"], "template = '*/{id}'\nsize = 'meta.n'")
    report = site.check()
    assert found(report) == {"file_mismatch:t": ["2"]}
    assert details(report, "file_mismatch:t") == {"2": "a/2 has 6 bytes, and the row says 99"}


def test_a_value_is_never_a_pattern(site):
    sql = "CREATE TABLE t (id serial PRIMARY KEY, file text); INSERT INTO t (file) VALUES ('a'), ('*'), ('[b]'), ('**')"
    arrange(site, sql, ["x/a", "x/b"], "template = '*/{file}'\nowns = '{file}/**'")
    assert found(site.check()) == {"phantom:t": ["2", "3", "4"], "stray_file:t": ["x/b"]}


def test_a_folder_that_holds_only_litter_does_not_satisfy_a_wildcard(site):
    arrange(site, NAMED, ["a/1", "b/1", "c/.DS_Store"], "template = '{file}/*'")
    assert found(site.check()) == {"phantom:t": ["3"]}


def test_a_file_in_quarantine_does_not_satisfy_a_wildcard(site):
    arrange(site, NAMED, ["a", "x/y/b", ".stocktake-quarantine/7-token/c"], "template = '**/{file}'")
    assert found(site.check()) == {"phantom:t": ["3"]}


def test_a_wildcard_waits_for_a_file_that_arrives_between_the_looks(site, between_looks):
    arrange(site, NAMED, ["x/a", "x/b"], "template = '*/{file}'")
    between_looks(lambda: site.write("up/y/c"))
    assert found(site.check()) == {}


def test_wildcards_work_through_links(site):
    arrange(site, NAMED, ["real/1/x", "real/9/x", "target"], "template = 'far/*/{file}'\nowns = 'near/{id}/*'")
    site.files("disk2/x/a", "disk2/y/b")
    (site.folder / "up/far").symlink_to("../disk2")
    (site.folder / "up/near").symlink_to("real")
    (site.folder / "up/real/1/link").symlink_to("../../target")
    assert found(site.check()) == {"phantom:t": ["3"], "stray_file:t": ["real/9/x"]}


def test_a_wildcard_may_stand_for_a_linked_folder(site):
    arrange(site, NAMED, ["store/deep/b", "store/deep/x"], "template = '*/{file}'")
    site.files("disk2/a")
    (site.folder / "up/2020").symlink_to("../disk2")
    (site.folder / "up/2021").symlink_to("store/deep")
    (site.folder / "up/loop").symlink_to("loop")
    assert found(site.check()) == {"phantom:t": ["3"], "stray_file:t": ["store/deep/x"]}


def test_owned_files_need_not_exist_and_are_not_counted(site):
    files = ["a", "b", "c", "thumbs/001.png", "thumbs/009.png", "hls/2/x/y", "hls/20/y", "by-name/x"]
    arrange(site, NAMED, files, "column = 'file'\nowns = ['thumbs/{id:03}.*', 'hls/{id}/**', 'by-name/{file}*']")
    report = site.check()
    assert found(report) == {"stray_file:t": ["by-name/x", "hls/20/y", "thumbs/009.png"]}
    assert registry(report, "t")["actual"] == 6
    assert registry(report, "t")["details"]["derived_files"] == 2


def test_a_rule_may_only_own(site):
    arrange(site, NAMED, ["1/x", "7/x"], "owns = '{id}/*'")
    assert found(site.check()) == {"stray_file:t": ["7/x"]}


def test_a_template_follows_foreign_keys(site):
    sql = """CREATE TABLE videos (id int PRIMARY KEY, uuid text); INSERT INTO videos VALUES (1, 'u1');
        CREATE TABLE lists (id int PRIMARY KEY, video int REFERENCES videos); INSERT INTO lists VALUES (5, 1);
        CREATE TABLE t (id int PRIMARY KEY, list int REFERENCES lists, file text);
        INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'b'), (3, NULL, 'c'), (4, 5, 'd')"""
    arrange(site, sql, ["u1/a", "u2/b"], "template = '{list.video.uuid}/{file}'\nwhere = 'id < 4'")
    assert found(site.check()) == {"phantom:t": ["2"], "stray_file:t": ["u2/b"]}


@pytest.mark.parametrize("kind", ["json", "jsonb", "text"])
def test_each_member_of_a_list_must_exist(site, kind):
    sql = f"""CREATE TABLE t (id serial PRIMARY KEY, formats {kind}); INSERT INTO t (formats) VALUES
        ('{{"s": {{"url": "/u/a", "n": 4}}, "m": {{"url": "/u/bb", "n": 5}}}}'),
        ('[{{"url": "/u/c"}}, {{"url": "/u/d"}}, {{"url": "/u/e"}}]'), ('{{}}'), ('7'), (NULL)"""
    arrange(site, sql, ["a", "bb", "c"], "template = '{formats.*.url}'\nsize = 'formats.*.n'\nstrip_prefix = '/u/'")
    report = site.check()
    assert found(report) == {"phantom:t": ["2"]}
    assert details(report, "phantom:t") == {"2": "d is missing; e is missing"}


def test_arrays_dates_bytes_and_odd_names_are_values_too(site):
    sql = r"""CREATE TABLE t (id int PRIMARY KEY, "a.b" text[], made timestamptz, hash bytea);
        INSERT INTO t VALUES (1, '{x,y}', '2024-01-01 01:00+05', '\xabcd')"""
    site.sql(f"ALTER DATABASE {site.database} SET DateStyle = 'German'")
    files = ["2023/12/ab/x", "2023/12/ab/y"]
    arrange(site, sql, files, """template = '{made:%Y/%m}/{hash[:2]}/{"a.b".*}'""")
    assert found(site.check()) == {}


def test_a_row_outside_a_rules_where_needs_no_file_and_keeps_its_own(site):
    arrange(site, NAMED, ["a", "b"], "column = 'file'\nwhere = 'id = 1'")
    assert found(site.check()) == {}


def test_a_url_names_its_file_as_written_and_then_decoded(site):
    rows = ["/m/a%20b", "/m/c%20d?v=2", "https://cdn/e+f#x", "/m/g+h", "/m/%E1%BA%A3nh", "/m/gone%00", "i%20j"]
    config = "registry.docs.files = { root = 'up', column = 'path', strip_prefix = ['/m/', 'https://cdn'] }"
    site.docs(rows, ["a%20b", "c d", "e f", "g+h", "ảnh", "i j"], f"mentions.skip = '*'\n{config}")
    assert found(site.check()) == {"phantom:docs": ["6", "7"], "stray_file:docs": ["i j"]}


def test_an_empty_file_and_a_value_that_is_no_checksum_are_mismatches(site):
    arrange(site, NAMED, ["a", "c"], "column = 'file'\nnonempty = true\nchecksum = 'sum'")
    site.sql("ALTER TABLE t ADD sum text; UPDATE t SET sum = (ARRAY[md5('up/a'), '', 'pending'])[id]")
    site.write("up/b", "")
    report = site.check()
    assert found(report) == {"file_mismatch:t": ["2", "3"]}
    assert details(report, "file_mismatch:t")["2"] == "b is empty"
    assert report.findings[0].evidence["reasons"] == {"empty": 1, "checksum": 1}


PRODUCTS = """CREATE TABLE t (id int PRIMARY KEY, photo text, manual text);
    INSERT INTO t VALUES (1, 'p1', 'm1'), (2, 'p2', 'm2'), (3, 'p3', NULL)"""
TWO_ROOTS = """registry.t.files = [
    { root = 'photos', column = 'photo', grace = '0s' },
    { root = 'manuals/', column = 'manual', grace = '0s', register = 'UPDATE t SET manual = %(unit)s WHERE id = 3' },
]"""


@pytest.fixture
def two_roots(site):
    site.sql(PRODUCTS)
    site.files("photos/p1", "photos/p3", "photos/x", "manuals/m1", "manuals/y")
    site.configure(TWO_ROOTS)
    return site


def test_a_row_counts_once_and_a_files_unit_starts_with_its_root(two_roots):
    report = two_roots.check()
    assert found(report) == {"phantom:t": ["2"], "stray_file:t": ["manuals/y", "photos/x"]}
    assert details(report, "phantom:t") == {"2": "photos/p2 is missing; manuals/m2 is missing"}
    figures = registry(report, "t")
    assert {"counted": 3, "actual": 5, "orphan": 2, "phantom": 1}.items() <= figures.items()
    assert sum(figures["details"]["gap_parts"].values()) == figures["gap"]


def test_a_root_that_cannot_be_read_spares_the_other_and_resolves_nothing(two_roots):
    shutil.rmtree(two_roots.folder / "manuals")
    report = two_roots.check()
    assert found(report) == {"unverifiable:t": 1, "phantom:t": ["2"], "stray_file:t": ["photos/x"]}
    assert report.extent.coverage("phantom:t") is None
    assert report.extent.coverage("stray_file:t") is None


def test_register_takes_the_path_within_the_root_that_has_a_statement(two_roots, cleanup):
    two_roots.scan()
    cleanup.apply(cleanup.propose("stray_file:t", "register"))
    assert two_roots.value("SELECT manual FROM t WHERE id = 3") == "y"


@pytest.mark.parametrize("only", [(), ("a",), ("b",)])
def test_a_stray_belongs_to_the_registry_with_files_in_the_closest_folder(site, only):
    site.sql(
        "CREATE TABLE a AS SELECT 'pics/2020/1' path;"
        "CREATE TABLE b AS SELECT 7 id, unnest('{docs/x/1,pics/2}'::text[]) path"
    )
    strays = {"a": ["elsewhere/s", "pics/2020/s"], "b": ["docs/y/s", "pics/2021/s", "thumbs/8"]}
    site.files(
        *(f"up/{path}" for path in ["pics/2020/1", "docs/x/1", "pics/2", "thumbs/7", *strays["a"], *strays["b"]])
    )
    site.configure("""registry.a.files = { root = 'up', column = 'path' }
        registry.b.files = { root = 'up', column = 'path', owns = 'thumbs/{id}' }""")
    assert found(site.check(*only)) == {f"stray_file:{code}": strays[code] for code in only or strays}


def test_a_root_with_only_links_has_strays_and_takes_options(site):
    site.sql("""CREATE TABLE t AS SELECT 1 id, '<img src="/media/a%20b.jpg?w=2">' body""")
    site.files("up/a b.jpg", "up/leftover.jpg", "up/tmp/x")
    site.configure("""mentions.skip = '*'
        registry.t.links = { column = 'body', prefix = '/media/', root = 'up' }
        registry.t.files = { root = 'up', ignore = 'tmp/' }""")
    report = site.check()
    assert found(report) == {"stray_file:t": ["leftover.jpg"]}
    assert any("tmp/" in sentence for sentence in registry(report, "t")["details"]["left_out"])


def test_a_root_that_no_rule_explains_is_unmonitored_and_has_no_strays(site):
    site.docs(["a"], ["a", "x", "odd/y"])
    site.configure("registry.docs.files = { root = 'up', column = 'path' }\nregistry.odd.files.root = 'up/odd'")
    report = site.check()
    assert found(report) == {"unmonitored:odd": 1, "stray_file:docs": ["x"]}
    assert any("the folder up/odd" in finding.summary for finding in report.findings)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("template = 'x/{fil}'", r"t\.files\.template, at character 3 .*no column 'fil'. Did you mean 'file'"),
        ("owns = '{id.name}'", r"t\.files\.owns, .*no JSON and has no foreign key"),
        ("column = 'file'\nsize = 'bytes'", r"t\.files\.size: .*no column 'bytes'"),
        ("column = 'file'\nchanged = 'file'", "not a timestamp"),
        ("column = 'file'\ntemplate = '{id}'", "in place of `column`"),
        ("owns = '{id}'\nsize = 'id'", "`size` has no effect"),
        ("strip_prefix = '/m/'", "`strip_prefix` has no effect"),
        ("column = 'file'\nbackup = 'b'\nremake = 'Run it.'", "`backup` has no effect"),
        ("column = 'file'\nbackup = 'ftp://b'", "ftp"),
    ],
)
def test_a_wrong_or_needless_option_is_an_error(site, rule, message):
    arrange(site, NAMED, ["a"], rule)
    with pytest.raises(ConfigError, match=message):
        site.check()


def test_cleanup_can_ask_what_rows_refer_to_and_lack(site, root_of):
    arrange(site, NAMED, ["a", "old/b", "x", "1.png"], "template = ['{file}', '*/{file}']\nowns = '{id}.*'")
    root = root_of()
    assert sorted(referred_files(root)) == ["1.png", "a", "old/b"]
    assert [row.unit for row in absent_files(root)] == ["3"]
    assert unclaimed_files(root, ["c", "any/c", "2.gif", "9.gif"]) == ["9.gif"]
    [row] = root.rules[0].expected(["2"])
    assert row.paths == ("b",)
    assert row.fits("old/b")
    assert not row.fits("old/deep/b")


def test_the_rows_are_read_once_however_many_files_are_asked_about(site, root_of, monkeypatch):
    arrange(site, NAMED, ["a"], "column = 'file'")
    own_paths, passes = RuleQuery.own_paths, []
    monkeypatch.setattr(RuleQuery, "own_paths", lambda *given, **named: passes.append(1) or own_paths(*given, **named))
    assert len(unclaimed_files(root_of(), ["a", *map(str, range(130_000))])) == 130_000
    assert len(passes) == 1


LAYOUTS = {
    "{file[0]}/{file}": lambda number, name: f"{name[0]}/{name}",
    "{id:06|groups(3)}/*/{file}": lambda number, name: f"000/{number:03}/original/{name}",
    "**/{id}-{file|stem}.*": lambda number, name: f"2020/{number}/{number}-{name.partition('.')[0]}.webp",
}


@settings(max_examples=12, derandomize=True)
@given(
    layout=st.sampled_from(sorted(LAYOUTS)),
    rows=st.sets(st.integers(1, 12), max_size=8),
    files=st.sets(st.integers(1, 12)),
)
def test_under_any_layout_the_findings_are_the_set_differences(site, layout, rows, files):
    shutil.rmtree(site.folder / "up", ignore_errors=True)
    paths = {number: LAYOUTS[layout](number, f"{number}*.jpg") for number in files}
    sql = (
        f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT id, id || '*.jpg' file FROM unnest(ARRAY{[*rows]}::int[]) id"
    )
    arrange(
        site,
        f"{sql}; ALTER TABLE t ADD PRIMARY KEY (id)",
        [".here", *paths.values()],
        f"template = '{layout}'\nmarker = '.here'",
    )
    expected = {"phantom:t": list(map(str, sorted(rows - files))), "stray_file:t": sorted(map(paths.get, files - rows))}
    assert found(site.check()) == {key: units for key, units in expected.items() if units}


@pytest.mark.parametrize(("template", "start"), [("*-{path}", "x1-"), ("*/{path}", "x1/")])
def test_a_file_that_a_wildcard_names_keeps_its_sidecar(site, template, start):
    derived = r"^(?P<stem>.+?)(?:\.[^.]+)?\.meta\.json$"
    files = [start + name for name in ("a.pdf", "a.pdf.meta.json", "old.pdf.meta.json")]
    site.docs(
        ["a.pdf"], files, f"registry.docs.files = {{ root = 'up', template = '{template}', derived = '{derived}' }}"
    )
    assert found(site.check()) == {"stray_file:docs": files[2:]}


def test_an_empty_root_in_which_rows_only_own_files_may_not_be_mounted(site):
    site.docs([], [], "registry.docs.files = { root = 'up', owns = '{id}/**' }")
    assert found(site.check()) == {}
    site.sql("INSERT INTO docs (path) VALUES (NULL), (NULL)")
    assert list(found(site.check())) == ["unverifiable:docs"]
    site.files("up/1/a.pdf")
    assert found(site.check()) == {}
