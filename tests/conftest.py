import inspect
import itertools
import os
import re
from contextlib import ExitStack

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from stocktake.demo.cluster import private_cluster
from stocktake.detect import run, schedule
from tests.support.jobs import Cleanup
from tests.support.site import Site

# No test may reach a developer's own database, cloud account or proxy.
for name in list(os.environ):
    if name.startswith(("STOCKTAKE_", "DATABASE_", "PG", "AWS_", "QDRANT_API")) or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "PGHOST": "/nonexistent",
    "STOCKTAKE_DEBUG": "1",
}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_numbers = itertools.count(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow what runs plans, starts the real command, or repeats a test on a back end that needs a server."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        back_ends = [parameters[name] for name in ("index", "qdrant", "place") if name in parameters]
        needs_a_server = any(kind not in ("folder", "table", "memory") for kind in back_ends)
        starts_the_command = re.search(r"site\.(run|json|start)\(", inspect.getsource(item.function))
        if needs_a_server or starts_the_command or {"cleanup", "serve", "bucket"}.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def cluster():
    with private_cluster() as cluster:
        yield cluster


@pytest.fixture
def new_site(cluster, tmp_path):
    """Makes sites, each with a new database, in the shared cluster or in a given one."""

    def make(on=cluster):
        database = f"site_{next(_numbers)}"
        with psycopg.connect(on.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        folder = tmp_path.resolve() / database
        folder.mkdir()
        if on is cluster:
            cleanup.callback(drop, database)
        site = Site(on, database, folder)
        cleanup.callback(site.close)
        return site

    def drop(database):
        with psycopg.connect(cluster.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {database} WITH (FORCE)")

    with ExitStack() as cleanup:
        yield make


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def cleanup(site):
    return Cleanup(site)


@pytest.fixture
def between_looks(monkeypatch):
    """Takes a function to run when a check has paused for another look: once, or with `every_time` at each pause."""
    waiting = []

    def arrange(act, *, every_time=False):
        def run_at_the_pause():
            if act in waiting or every_time:
                waiting.clear()
                act()

        waiting.append(act)
        monkeypatch.setattr(run, "run_checks", lambda *given: schedule.run_checks(*given[:-1], run_at_the_pause))

    yield arrange
    assert not waiting, "there was no second look"
