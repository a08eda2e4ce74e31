"""Generated sites, and the hand-written baselines that give the same answers."""

import hashlib
import json
import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from benchmarks import measure
from stocktake.demo.cluster import Cluster

TABLES = 30


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    database: str
    folder: Path
    rows: dict = field(default_factory=dict)  # each registry's true count

    @property
    def url(self):
        return self.cluster.url(self.database)

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def configure(self, text):
        (self.folder / "stocktake.toml").write_text(text)

    def run(self, *command):
        environment = {"STOCKTAKE_DATABASE_URL": self.url, "STOCKTAKE_STORE_URL": self.url, "LC_ALL": "C.UTF-8"}
        return measure.run(command, self.folder, environment)

    def stocktake(self, command, expected):
        """Run `check` or `scan`, and assert each finding's count."""
        done = self.run(measure.STOCKTAKE, command, "--format", "json")
        assert done.exit_code == int(bool(expected)), done.stderr or done.stdout[:2000]
        assert {
            finding["coalesce_key"]: finding["count"] for finding in json.loads(done.stdout)["findings"]
        } == expected
        assert {each["code"]: each["counted"] for each in json.loads(done.stdout)["registries"]} == self.rows
        return done


@contextmanager
def new_site(cluster):
    with tempfile.TemporaryDirectory() as folder, psycopg.connect(cluster.url(), autocommit=True) as connection:
        database = Path(folder).name.lower()
        connection.execute(f'CREATE DATABASE "{database}"')
        yield Site(cluster, database, Path(folder))
        connection.execute(f'DROP DATABASE "{database}" WITH (FORCE)')


def table_sizes(rows):
    """One table has 70% of the rows, and the others share the rest."""
    small = rows * 3 // 10 // (TABLES - 1)
    return {f"t{number}": small if number else rows - small * (TABLES - 1) for number in range(TABLES)}


@dataclass(frozen=True)
class Shape:
    """How a site's tables and its birth table are laid out."""

    collection: bool = False  # whether `births.collection` is set
    birth_index: str = "code"
    uuid_keys: bool = False  # then a row's key is its birth code
    wide_rows: bool = False  # about 1 kB each
    other_births: int = 0  # records of rows that no registry holds
    one_anti_join: bool = False  # whether the baseline joins the union of all tables, or each by itself

    @property
    def code(self):
        return "id" if self.uuid_keys else "code"


PLAIN = Shape()


def fill_tables(site, sizes, unborn_every=100, shape=PLAIN):
    """Every `unborn_every`th row lacks a birth record. Returns the findings that this makes."""
    code_type = "uuid" if shape.uuid_keys else "text"
    site.sql(f"CREATE TABLE births (id bigserial, code {code_type} NOT NULL, collection text NOT NULL)")
    for name, size in sizes.items():
        key = f"md5('{name}-' || n)::uuid" if shape.uuid_keys else "n"
        body = ", repeat(md5(n::text), 30) AS body" if shape.wide_rows else ""
        site.sql(f"""
            CREATE TABLE {name} AS SELECT {key} AS id, '{name}-' || n AS code, md5(n::text) AS title {body}
                FROM generate_series(1, {size}) n;
            ALTER TABLE {name} ADD PRIMARY KEY (id);
            INSERT INTO births (code, collection)
                SELECT {shape.code}, '{name}' FROM {name} WHERE split_part(code, '-', 2)::int % {unborn_every} <> 0""")
    site.sql(f"""INSERT INTO births (code, collection)
        SELECT md5(n::text)::{code_type}, 'other' FROM generate_series(1, {shape.other_births}) n""")
    site.sql(f"ALTER TABLE births ADD PRIMARY KEY (id), ADD UNIQUE ({shape.birth_index})")
    site.sql("VACUUM (FREEZE, ANALYZE)")
    site.sql("CHECKPOINT")
    site.rows.update(sizes)
    collection = ", collection = 'collection'" if shape.collection else ""
    births = f"births = {{ table = 'births', code = 'code', column = '{shape.code}'{collection} }}\n"
    site.configure(births + "".join(f"[registry.{name}]\n" for name in sizes))
    return {f"missing_birth:{name}": size // unborn_every for name, size in sizes.items() if size >= unborn_every}


def psql_by_hand(site, sizes, expected, shape=PLAIN):
    """Each table's count, and the ids of its rows that have no birth record."""
    tables = [f"SELECT id, {shape.code} AS code, '{name}'::text AS name FROM {name}" for name in sizes]
    born = "b.code = t.code" + (" AND b.collection = t.name" if shape.collection else "")
    statements = [f"SELECT 'rows', count(*) FROM {name};\n" for name in sizes]
    statements += [
        f"SELECT 'unborn', id FROM ({rows}) t WHERE NOT EXISTS (SELECT FROM births b WHERE {born});\n"
        for rows in ([" UNION ALL ".join(tables)] if shape.one_anti_join else tables)
    ]
    (site.folder / "by_hand.sql").write_text("".join(statements))
    done = site.run(site.cluster.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", "by_hand.sql", site.url)
    lines = [line.split("|") for line in done.stdout.splitlines()]
    assert [int(value) for kind, value in lines if kind == "rows"] == list(sizes.values())
    assert sum(kind == "unborn" for kind, _ in lines) == sum(expected.values())
    return done


def fill_folder(site, files, faults):
    """`files` files in 256 folders. `faults` of them have no row, and as many rows have no file."""
    for folder in range(256):
        (site.folder / "uploads" / f"{folder:02x}").mkdir(parents=True)
    for number in range(faults, files + faults):
        name = hashlib.md5(str(number).encode()).hexdigest()
        descriptor = os.open(site.folder / "uploads" / name[:2] / f"{name}.jpg", os.O_CREAT | os.O_WRONLY)
        os.utime(descriptor, (1e9, 1e9))
        os.close(descriptor)
    site.sql(f"""
        CREATE TABLE docs AS SELECT n AS id, left(md5(n::text), 2) || '/' || md5(n::text) || '.jpg' AS path
        FROM generate_series(0, {files - 1}) n;
        ALTER TABLE docs ADD PRIMARY KEY (id)""")
    site.sql("VACUUM (FREEZE, ANALYZE)")
    site.configure("registry.docs.files = { root = 'uploads', column = 'path' }")
    site.rows["docs"] = files
    os.sync()
    return {"phantom:docs": faults, "stray_file:docs": faults}


def comm_by_hand(site, expected):
    script = """export LC_ALL=C
        (cd uploads && find . -type f -printf '%P\\n') | sort > files
        "$0" -XqAt "$1" -c 'SELECT path FROM docs' | sort > rows
        comm -13 files rows | wc -l; comm -23 files rows | wc -l"""
    done = site.run("bash", "-ec", script, site.cluster.programs / "psql", site.url)
    assert list(map(int, done.stdout.split())) == list(expected.values())
    return done
