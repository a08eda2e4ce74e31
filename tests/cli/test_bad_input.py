import pytest

from stocktake.demo.cluster import private_cluster
from tests.support.site import DOCS_CONFIG, found


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[registry.docs", "not valid TOML"),
        ("", "checks nothing"),
        ("[scan]\nevery = '10m'", "checks nothing"),
        ("registry.docs.files = { root = 'up', colum = 'path' }", "registry.docs.files.colum. Did you mean 'column'?"),
        (
            "[registry.docs]\n[[registry.docs.relations]]\ncolumn = 'a'\ntoo = 'b'",
            "relations[1].too. Did you mean 'to'?",
        ),
        ("registry.docs.files = { root = 'up', column = 'pth' }", "no column 'pth'. Did you mean 'path'?"),
        ("registry.docs.key = 'uid'", "no column 'uid'"),
        ("registry.docs.relations = [{ column = 'id', to = 'docs.nope' }]", "no column 'nope'"),
        ("registry.docs.files.column = 'path'", "root is required"),
        ("registry.docs.files = { root = 'up', column = 'path', derived = '(' }", "not a regular expression"),
        ("registry.docs.files = { root = 'up', column = 'path', derived = 'a{99999999999}' }", "not a regular"),
        ("registry.a.children = ['b']\nregistry.b.children = ['a']", "cycle"),
        ("registry.a.children = ['nobody']", "'nobody' is no registry"),
        ("scan.every = 10\n[registry.docs]", "a number and a unit"),
        ("catalog.table = 'nowhere'", "no table 'nowhere'"),
        ("coverage.schemas = ['pubic']", "Did you mean 'public'"),
        ("cleanup.auto = ['quarantine']\n[registry.docs]", "always needs a person"),
        ("heartbeat.url_env = 'UNSET_VARIABLE'\n[registry.docs]", "UNSET_VARIABLE"),
        pytest.param("#" * (5 * 2**20), "limit of 4 MiB", id="huge"),
    ],
)
def test_a_wrong_configuration_gets_one_message_and_leaves_no_store(site, config, message):
    site.docs(["a"], ["a"], config)
    done = site.run("scan --format json", 2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert message in done.stderr
    assert site.value("SELECT to_regnamespace('stocktake')") is None


def test_a_file_saved_on_windows_reads_the_same(site):
    site.docs(["a"], ["a", "x"])
    (site.folder / "stocktake.toml").write_bytes(f"\ufeff# Huế\r\nscan.every = '10 min'\r\n{DOCS_CONFIG}\r\n".encode())
    assert found(site.check()) == {"stray_file:docs": ["x"]}
    (site.folder / "stocktake.toml").write_text(DOCS_CONFIG, "utf-16")
    assert "Save it as UTF-8" in site.run("check", 2).stderr


def test_a_usage_error_shows_neither_a_password_nor_a_control_character(site):
    message = site.run("check postgresql://app:hunter2@localhost/db \x1b[2J", 2).stderr
    assert "unexpected extra arguments (postgresql://…localhost/db" in message
    assert "\x1b" not in message


def test_missing_things_are_named(site):
    assert "stocktake init" in site.run("check", 2).stderr
    site.docs(["a"], ["a"])
    assert "Did you mean 'docs'" in site.run("check --only doc", 2).stderr
    assert "Run `stocktake scan` first" in site.run("status", 2).stderr
    site.scan()
    assert "no issue '7'" in site.run("issues show 7", 2).stderr


@pytest.mark.parametrize(
    "url",
    [
        "mysql://app:hunter2@localhost/db",
        "postgresql://app:hunter2%zz@localhost/db",
        "postgresql://app:x@hunter2@localhost/db",
        "postgresql://app:hunter2/x@localhost/db",
        "postgresql://app:hunter2@[::1/db",
        "app:hunter2@localhost",
    ],
)
def test_a_malformed_url_is_named_and_never_echoed(site, url):
    site.docs(["a"], ["a"])
    site.env["STOCKTAKE_DATABASE_URL"] = url
    done = site.run("check", 2)
    assert "STOCKTAKE_DATABASE_URL is not a valid" in done.stderr
    assert "hunter2" not in done.stderr + done.stdout


def test_a_wrong_password_is_named_and_never_echoed(site):
    site.docs(["a"], ["a"])
    with private_cluster() as cluster:
        cluster.stop()
        (cluster.data / "pg_hba.conf").write_text("local all all scram-sha-256\n")
        cluster.start()
        site.env["STOCKTAKE_DATABASE_URL"] = cluster.url().replace("@", ":hunter2@")
        for command in ("check", "scan"):
            done = site.run(command, 3)
            assert (done.stdout, "password authentication failed" in done.stderr) == ("", True)
            assert "hunter2" not in done.stderr
