import tomllib

import pytest

from stocktake.demo.cluster import empty_cluster, private_cluster
from tests.support.site import DOCS, found, registry


def written(site, name="stocktake.toml"):
    return (site.folder / name).read_text("utf-8")


def codes(report):
    return {result.code for result in report.registries}


def test_every_table_is_registered_and_nothing_else(site):
    site.sql("""
        CREATE TABLE keyless (x int); CREATE VIEW recent AS TABLE keyless;
        CREATE TABLE pay (id int, y int) PARTITION BY LIST (y); CREATE TABLE pay_1 PARTITION OF pay FOR VALUES IN (1);
        CREATE SCHEMA sales; CREATE TABLE sales.keyless (id int PRIMARY KEY)""")
    assert "Next: stocktake check" in site.run("init").stdout
    report = site.check()
    assert (found(report), codes(report)) == ({}, {"keyless", "pay", "sales.keyless"})
    site.sql("CREATE TABLE sales.later (x int)")
    assert found(site.check()) == {"unregistered:sales.later": ["sales.later"]}


@pytest.mark.parametrize("name", ["Mixed Case", "a.b", 'it\'s "so"', "bảng_giá", "x]\n[check.y", "100%{}\\", " "])
def test_odd_names_stay_names(site, name):
    quoted = '"' + name.replace('"', '""') + '"'
    site.sql(f'CREATE TABLE {quoted} (id int PRIMARY KEY, {quoted[:-1]}f" text)')
    site.sql(f"INSERT INTO {quoted} VALUES (1, 'a.png'), (2, 'b.png'), (3, 'gone.png')")
    site.files("up/a.png", "up/b.png")
    site.run("init --files up")
    assert found(site.check()) == {f"phantom:{name if name.strip() else 'public. '}": ["3"]}


def test_unenforced_foreign_keys_are_checked(site):
    site.sql("""
        CREATE TABLE a (id int PRIMARY KEY, n int, UNIQUE (id, n)); INSERT INTO a VALUES (1, 1);
        CREATE TABLE old (id int PRIMARY KEY, a int); INSERT INTO old VALUES (1, 1), (2, 9), (3, NULL);
        ALTER TABLE old ADD FOREIGN KEY (a) REFERENCES a NOT VALID;
        CREATE TABLE pair (id int PRIMARY KEY, a int, n int);
        INSERT INTO pair VALUES (1, 1, 1), (2, 1, 2), (3, 7, NULL);
        ALTER TABLE pair ADD CONSTRAINT both_parts FOREIGN KEY (a, n) REFERENCES a (id, n) NOT VALID;
        CREATE TABLE loaded (id int PRIMARY KEY, a int REFERENCES a); ALTER TABLE loaded DISABLE TRIGGER ALL;
        INSERT INTO loaded VALUES (5, 9);
        CREATE TABLE sound (id int PRIMARY KEY, a_id int REFERENCES a)""")
    site.run("init")
    assert found(site.check()) == {
        "missing_relation:old": ["2"],
        "missing_relation:loaded": ["5"],
        "sql_check:pair.both_parts": ["2"],
    }
    assert "registry.sound.relations" not in written(site)


def test_guesses_are_commented_out_and_work_once_switched_on(site):
    site.sql("""
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE posts (id int PRIMARY KEY, user_id int, comments_count int);
        CREATE TABLE comments (id int PRIMARY KEY, post_id int REFERENCES posts); INSERT INTO posts VALUES (1, 9, 4)""")
    assert "2 guesses" in site.run("init").stdout
    assert found(site.check()) == {}
    lines = written(site).splitlines()
    site.configure("\n".join(x[2:] if x.startswith(("# [", "# column", "# to =", "# of =")) else x for x in lines))
    assert found(site.check()) == {"missing_relation:posts": ["1"], "counter_drift:posts": ["1"]}


def test_a_denied_table_is_unverifiable_and_its_files_are_not_stray(site):
    site.sql(DOCS + "INSERT INTO docs (path) VALUES ('a.png'); CREATE TABLE staff (id int, photo text)")
    site.sql("INSERT INTO staff VALUES (1, 'b.png'); CREATE SCHEMA vault; CREATE TABLE vault.keys (x text)")
    site.files("up/a.png", "up/b.png")
    role = site.read_as("GRANT SELECT ON docs TO {role}")
    said = site.run("init --files up").stdout
    assert "staff" in said
    assert "vault" in said
    assert found(site.check()) == {"unverifiable:staff": 1}
    site.sql(f"GRANT SELECT ON staff TO {role}")
    assert found(site.check()) == {}


def test_a_locked_table_costs_one_wait_and_is_named(site):
    site.sql("CREATE TABLE busy (a text, b text, c text)")
    site.files("up/a.png")
    with site.connect() as other:
        other.execute("LOCK busy")
        assert "busy could not be sampled" in site.run("init --files up").stdout


@pytest.mark.parametrize("schema", ["stocktake", "watchdog"])
def test_the_store_is_kept_and_not_registered(site, schema):
    site.sql(DOCS)
    site.configure(f"store.schema = '{schema}'\n[registry.docs]")
    site.scan()
    site.run("init --force")
    assert site.config().store.schema_name == schema
    assert site.config().store.issues is None
    assert codes(site.scan()) == {"docs"}


def test_a_schema_that_only_shares_the_stores_name_is_the_sites(site):
    site.sql("CREATE SCHEMA stocktake; CREATE TABLE stocktake.items AS SELECT 1 AS id")
    site.run("init")
    assert registry(site.scan(), "stocktake.items")["actual"] == 1


def test_nothing_is_overwritten_unasked_and_the_database_is_only_read(site):
    site.sql(DOCS)
    site.read_as("GRANT SELECT ON docs TO {role}; ALTER ROLE {role} SET default_transaction_read_only = on")
    site.configure("# mine")
    assert "--force" in site.run("init", 2).stderr
    printed = site.run("init --print").stdout
    assert written(site) == "# mine"
    site.run("init --force")
    assert written(site) == printed
    assert [path.name for path in site.folder.iterdir()] == ["stocktake.toml"]


def test_folders_are_written_from_the_configurations_folder(site):
    site.sql(DOCS + "INSERT INTO docs (path) VALUES ('a.png')")
    site.files("up/a.png", "etc/other")
    assert "check --config etc/s.toml" in site.run("init --files up --config etc/s.toml").stdout
    assert tomllib.loads(written(site, "etc/s.toml"))["registry"]["docs"]["files"][0]["root"] == "../up"
    site.run("check --config etc/s.toml")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--files nowhere", "nowhere"),
        ("--config no/s.toml", "no folder"),
        ("--config . --force", "not a file"),
        ("", "no tables"),
    ],
)
def test_bad_input_writes_nothing(site, words, cause):
    assert cause in site.run(f"init {words}", 2).stderr
    assert not list(site.folder.iterdir())


@pytest.mark.slow
def test_a_standby_leaves_out_the_unlogged_tables(new_site):
    with private_cluster() as primary, empty_cluster() as standby:
        site = new_site(primary)
        site.sql(DOCS + "CREATE UNLOGGED TABLE cache (key text, path text)")
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "-c", "fast", "--no-sync")
        standby.configure({})
        standby.start()
        site.env = {"STOCKTAKE_DATABASE_URL": standby.url(site.database), "STOCKTAKE_STORE_URL": site.url}
        assert "cannot read an unlogged table: cache" in " ".join(site.run("init").stdout.split())
        report = site.check()
        assert found(report) == {}
        assert codes(report) == {"docs"}


def test_a_table_of_many_partitions_is_sampled(site):
    site.sql("CREATE TABLE docs (id int PRIMARY KEY, path text) PARTITION BY HASH (id)")
    partitions = "CREATE TABLE docs_{0} PARTITION OF docs FOR VALUES WITH (MODULUS 200, REMAINDER {0})"
    site.sql(";".join(map(partitions.format, range(200))))
    site.sql("INSERT INTO docs SELECT n, n || '.pdf' FROM generate_series(1, 150) n")
    site.files(*(f"up/{n}.pdf" for n in range(2, 151)))
    assert "149 of the 149 files" in site.run("init --files up").stdout
    assert found(site.check()) == {"phantom:docs": ["1"]}
