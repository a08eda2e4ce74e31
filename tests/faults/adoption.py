"""Interrupts `migrate` on a site's own issue table and outbox, while the site goes on writing to them."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from tests.faults.issue_audit import SOURCE
from tests.faults.outages import kill, terminate
from tests.faults.processes import wait_for
from tests.faults.recovery import come_to_rest
from tests.faults.violations import Broken, Violation, require
from tests.faults.world import sql_file

_WRITE = """
WITH issue AS (INSERT INTO system_issues (code, title) VALUES ('theirs', %s) RETURNING title)
INSERT INTO event_outbox (event_type, lane, about_table, about_ref)
SELECT 'theirs', 'theirs', 'titles', title FROM issue
"""
_THEIR_ISSUES = """
SELECT title FROM system_issues
WHERE (code, issue_type, status, source, coalesce_key) = ('theirs', 'theirs', 'open', 'theirs', 'phantom:docs')
"""
_THEIR_EVENTS = "SELECT about_ref FROM event_outbox WHERE (event_type, lane) = ('theirs', 'theirs')"
_INVALID_INDEXES = "SELECT count(*) FROM pg_index WHERE NOT indisvalid"
_ADVISORY_LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
_TWINS = "INSERT INTO system_issues (code, title, source) VALUES ('twin', 'a', %s), ('twin', 'b', %s)"


class TheirTables:
    """The adopted tables, made anew, and every row that the site has been told is in them."""

    def __init__(self, world):
        self._store = store = world.store
        store.rows(sql_file("adopted.sql"))
        if world.setup.refuses_repeats:
            store.rows("CREATE UNIQUE INDEX ON event_outbox (event_type, about_table, about_ref)")
        self._titles = store.column(_THEIR_ISSUES)

    @contextmanager
    def being_written(self):
        done = threading.Event()

        def write():
            with self._store.connect(autocommit=True, prepare_threshold=None) as connection:
                connection.execute("SET session_replication_role = origin")
                for number in itertools.takewhile(lambda _: not done.wait(0.003), itertools.count()):
                    connection.execute(_WRITE, [title := f"new {number}"])
                    self._titles.append(title)

        with ThreadPoolExecutor(1) as background:
            writing = background.submit(write)
            try:
                self._await_write(writing)
                yield
                self._await_write(writing)
            finally:
                done.set()
        require(not writing.exception(), Broken.HARMED_TABLE, f"a write of the site's failed: {writing.exception()}")

    def _await_write(self, writing):
        """Two, because the first may have been under way already."""
        before = len(self._titles)
        wait_for(lambda: len(self._titles) >= before + 2 or writing.done(), "a write of the site's")

    def check_rows(self):
        for query in (_THEIR_ISSUES, _THEIR_EVENTS):
            intact = sorted(self._store.column(query)) == sorted(self._titles)
            require(intact, Broken.HARMED_TABLE, f"the site's own rows have changed: {query}")

    def check_index(self):
        require(not self._store.value(_INVALID_INDEXES), Broken.HARMED_TABLE, "an invalid index is left")
        try:
            self._store.rows(_TWINS, SOURCE, SOURCE)
        except psycopg.errors.UniqueViolation:
            return
        raise Violation(Broken.REPEATED_ISSUE, "the adopted table takes two issues with one key")


def migrate_in_peace(world):
    migrate = world.run("migrate")
    require(migrate.exit_code == 0, Broken.NO_RECOVERY, f"`migrate` exits {migrate.exit_code}: {migrate.errors}")


def strike_migration(strike, faults):
    """Return the tables, which a second `migrate` must have adopted in full."""
    world, tables = strike.world, TheirTables(strike.world)
    with tables.being_written():
        strike.inject("migrate", faults)
        come_to_rest(world)
        migrate_in_peace(world)
    come_to_rest(world)
    require(not world.store.value(_ADVISORY_LOCKS), Broken.NO_RECOVERY, "`migrate` has left a lock in the pool")
    tables.check_rows()
    tables.check_index()
    return tables


def break_index(strike):
    """An open transaction of the site's holds the build up, so that it is interrupted half done."""
    store = strike.world.store
    with store.connect() as slow_writer:
        slow_writer.execute("LOCK system_issues IN ROW EXCLUSIVE MODE")
        strike.release()
        wait_for(lambda: store.value(_INVALID_INDEXES) or not strike.process.alive, "the index build")
        strike.dice.choice([kill, terminate])(strike)
        strike.process.wait()
        if store.value(_INVALID_INDEXES):
            strike.hits.clear()  # the interruption counts once, under this name
            strike.hit("break_index")
