from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.errors import Unreachable
from stocktake.db import pool as pool_module
from stocktake.db.connections import cancel_running_queries
from stocktake.db.pool import Pool
from tests.faults.servers import PGBOUNCER, Pooler
from tests.support.site import wait_until


@pytest.fixture
def open_pool():
    pools = []

    def make(url, **options):
        pools.append(Pool(DatabaseUrl(url, "SOME_URL", "the store"), **options))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close()


def backend_of(pool):
    with pool.borrow() as connection:
        return connection.execute("SELECT pg_backend_pid()").fetchone()[0]


def test_a_connection_is_reused_until_it_dies(site, open_pool, monkeypatch):
    monkeypatch.setattr(pool_module, "_TRUST_IDLE_SECONDS", 0)
    pool = open_pool(site.url)
    first = backend_of(pool)
    assert backend_of(pool) == first
    site.sql("SELECT pg_terminate_backend(%s)", [first])
    wait_until(lambda: not site.value("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", [first]))
    assert backend_of(pool) != first


def test_a_refusal_is_told_with_its_cause_and_passes(site, open_pool):
    role = site.read_as("ALTER ROLE {role} CONNECTION LIMIT 1")
    pool = open_pool(site.env["STOCKTAKE_DATABASE_URL"], wait=600)
    with pool.borrow():
        with pytest.raises(Unreachable, match=r"too many connections for role.*scan\.connections"):
            backend_of(pool)
        site.sql(f"ALTER ROLE {role} CONNECTION LIMIT -1")
        assert backend_of(pool)


def test_a_full_pool_says_so(site, open_pool):
    pool = open_pool(site.url, max_size=1, wait=1)
    with pool.borrow(), pytest.raises(Unreachable, match="All 1 connections to the store are busy"):
        backend_of(pool)


def test_running_queries_can_be_cancelled_from_another_thread(site, open_pool):
    pool = open_pool(site.url)

    def sleep():
        with pool.borrow() as connection:
            connection.execute("SELECT pg_sleep(600)")

    with ThreadPoolExecutor(1) as threads:
        sleeping = threads.submit(sleep)
        wait_until(lambda: site.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        cancel_running_queries()
        assert isinstance(sleeping.exception(), psycopg.errors.QueryCanceled)


@pytest.mark.skipif(not PGBOUNCER, reason="NOT RUN: PgBouncer is not installed")
def test_too_small_a_pooler_is_named_but_a_slow_query_is_waited_for(site, open_pool, monkeypatch):
    monkeypatch.setattr(pool_module, "PATIENCE_SECONDS", 0.6)
    with Pooler(site.cluster, site.database, pool_size=1) as pooler, ThreadPoolExecutor(1) as threads:
        pool = open_pool(pooler.url)
        with pool.borrow() as held:
            sleeping = threads.submit(held.execute, "SELECT pg_sleep(1.2)")
            wait_until(lambda: site.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
            assert backend_of(pool)
            sleeping.result()
            with held.transaction(), pytest.raises(Unreachable, match=r"pool is too small.* at least 2"):
                backend_of(pool)
