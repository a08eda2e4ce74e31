"""A small site to test against: a database of its own, a folder, and ways to run Stocktake on them."""

import json
import os
import shlex
import subprocess
import sys
import time
from datetime import timedelta

import psycopg

from stocktake.core.config.load import load_config
from stocktake.core.config.urls import Urls
from stocktake.core.model import Selection
from stocktake.runs.check import run_check
from stocktake.runs.scan import open_or_create_store, run_scan
from stocktake.store.migrate import open_store

TWO_DAYS = 2 * 24 * 3600
DOCS = "CREATE TABLE docs (id serial PRIMARY KEY, path text);"
DOCS_CONFIG = "registry.docs.files = { root = 'up', column = 'path' }"


def found(report):
    """Each finding's units, or its count where it names none."""
    return {finding.coalesce_key: finding.units or finding.count for finding in report.findings}


def registry(report, code):
    return next(result.to_json() for result in report.registries if result.code == code)


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return it. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Site:
    def __init__(self, cluster, database, folder):
        self.cluster, self.database, self.folder = cluster, database, folder
        self.url = cluster.url(database)
        self.env = {"STOCKTAKE_DATABASE_URL": self.url}
        self._processes = []

    def connect(self, **options):
        return psycopg.connect(self.url, **options)

    def sql(self, statements, parameters=None):
        """Run SQL as the superuser, and return the rows of the last statement."""
        with self.connect(autocommit=True) as connection:
            cursor = connection.execute(statements, parameters)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def value(self, statements, parameters=None):
        return self.sql(statements, parameters)[0][0]

    def column(self, statements, parameters=None):
        return [row[0] for row in self.sql(statements, parameters)]

    def read_as(self, grants=""):
        """Read as a new role, which `grants` calls {role}. The store and cleanup keep the superuser."""
        role = f"reader_{self.database}"
        self.sql(f"CREATE ROLE {role} LOGIN; {grants.replace('{role}', role)}")
        self.env = {"STOCKTAKE_STORE_URL": self.url, "STOCKTAKE_CLEANUP_URL": self.url} | self.env
        self.env["STOCKTAKE_DATABASE_URL"] = self.cluster.url(self.database, role)
        return role

    def configure(self, text):
        (self.folder / "stocktake.toml").write_text(text, "utf-8")

    def write(self, name, content=None, age=TWO_DAYS):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(name if content is None else content))
        os.utime(path, (time.time() - age,) * 2)
        return path

    def files(self, *names):
        for name in names:
            self.write(name)

    def docs(self, rows, files, config=DOCS_CONFIG):
        """The commonest site: a table `docs` with these paths, and these files under up/."""
        self.sql(DOCS)
        self.sql("INSERT INTO docs (path) SELECT unnest(%s::text[])", [list(rows)])
        (self.folder / "up").mkdir(exist_ok=True)
        self.files(*(f"up/{name}" for name in files))
        self.configure(config)

    def config(self):
        """Unless a test sets `scan.settle` itself, its scans do not wait for late files."""
        config = load_config(self.folder / "stocktake.toml", Urls.from_environment(self.env))
        if "settle" in config.scan.given:
            return config
        return config.replace(scan=config.scan.replace(settle=timedelta()))

    def store(self):
        return open_store(self.config())

    def check(self, *only):
        return run_check(self.config(), Selection.only(only))

    def scan(self, *only):
        with open_or_create_store(self.config(), Selection.only(only)) as store:
            return run_scan(store, Selection.only(only))

    def start(self, words, **options):
        """Start the real command. Whatever still runs at the end of the test is killed."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [sys.executable, "-m", "stocktake", *shlex.split(words)]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | self.env, **(streams | options))
        self._processes.append(process)
        return process

    def run(self, words, exit_code=0):
        """Run the real command, check its exit code, and return the finished process."""
        process = self.start(words)
        stdout, stderr = process.communicate()
        assert process.returncode == exit_code, stdout + stderr
        assert "Traceback" not in stderr, stderr
        assert "internal error" not in stderr, stderr
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def json(self, words, exit_code=0):
        return json.loads(self.run(f"{words} --format json", exit_code).stdout)

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                process.kill()
                process.communicate()
