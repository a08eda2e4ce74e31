"""The PostgreSQL servers, standby and pooler of one run."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import psycopg

from stocktake.demo.cluster import PORT, empty_cluster, private_cluster
from tests.faults.processes import wait_for

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', os.defpath)}{os.pathsep}/usr/sbin")
_SETTINGS = {
    "shared_buffers": "32MB",
    "wal_keep_size": "512MB",
    "wal_retrieve_retry_interval": "20ms",
    "deadlock_timeout": "200ms",
}
_POOLER = """
[databases]
* = host={server} port={port}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = {port}
auth_type = trust
auth_file = {folder}/users
logfile = {folder}/log
pool_mode = transaction
server_round_robin = 1
default_pool_size = {pool_size}
min_pool_size = {least}
server_login_retry = 0
"""


class Database:
    """The run's own way into a database. It bypasses the relay, and its writes fire no triggers."""

    def __init__(self, cluster, name):
        self.cluster, self.name, self._connection = cluster, name, None

    def create(self):
        with psycopg.connect(self.cluster.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.name}")
        return self

    def connect(self, **options):
        unseen = "-c session_replication_role=replica -c lock_timeout=120s"
        return psycopg.connect(self.cluster.url(self.name), options=unseen, application_name="faults", **options)

    def rows(self, statements, *parameters):
        self._connection = self._connection or self.connect(autocommit=True, cursor_factory=psycopg.ClientCursor)
        cursor = self._connection.execute(statements, parameters or None)
        return cursor.fetchall() if cursor.description else []

    def column(self, query, *parameters):
        return [row[0] for row in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        return self.rows(query, *parameters)[0][0]

    def close(self):
        if self._connection:
            self._connection.close()
        self._connection = None


def primary():
    return private_cluster(**_SETTINGS)


@contextmanager
def standby_of(cluster):
    with empty_cluster() as standby:
        standby.run("pg_basebackup", "-d", cluster.url(), "-D", standby.data, "-R", "--checkpoint=fast", "--no-sync")
        standby.configure({})
        standby.start()
        yield standby


class Pooler:
    """PgBouncer in transaction mode. It takes its server connections in turn, so no session state survives."""

    def __init__(self, cluster, database="site", pool_size=20):
        self._account, self.folder = cluster.account, cluster.folder / f"pooler-{database}"
        self._database, self.url = database, f"postgresql://postgres@/{database}?host={self.folder}&port={PORT}"
        self._roles = ("postgres", "reader") if database == "site" else ("postgres",)
        self.folder.mkdir()
        (self.folder / "users").write_text('"postgres" ""\n"reader" ""\n')
        sizes = {"pool_size": pool_size, "least": min(pool_size, 3)}
        (self.folder / "ini").write_text(_POOLER.format(server=cluster.folder, folder=self.folder, port=PORT, **sizes))
        if self._account:
            os.chown(self.folder, self._account.pw_uid, self._account.pw_gid)

    def start(self):
        user = self._account.pw_uid if self._account else None
        self._process = subprocess.Popen([PGBOUNCER, "--quiet", self.folder / "ini"], user=user)
        wait_for(self.answers, "PgBouncer")

    def answers(self):
        assert self._process.poll() is None, "PgBouncer has stopped"
        try:
            for role in self._roles:  # each has a pool of its own
                with psycopg.connect(host=str(self.folder), port=PORT, dbname=self._database, user=role) as connection:
                    connection.execute("SELECT")
        except psycopg.OperationalError:
            return False
        return True

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
