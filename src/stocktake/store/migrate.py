"""Creates and upgrades the store, and opens one that is ready."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import psycopg
from psycopg.sql import Identifier

from stocktake.conditions import SEVERITIES
from stocktake.config.settings import Config
from stocktake.db.connections import milliseconds
from stocktake.db.identity import identify
from stocktake.db.messages import safe_message
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.errors import ConfigError, Refused, StoreError
from stocktake.model import Finding
from stocktake.store import adoption, binding, job_schema, versions
from stocktake.store.session import Store, Transaction
from stocktake.store.shared_rows import KeyTaken, insert_event, insert_issue
from stocktake.store.shared_tables import SharedTables, escaped
from stocktake.store.steps import Step
from stocktake.text import printable
from stocktake.units import Units

QUERIES = Queries(__file__)
_LOCK_ATTEMPTS = 3
# A concurrent index build waits for older transactions without blocking anyone, so it can afford patience.
_INDEX_PATIENCE = timedelta(seconds=30)


class StoreAbsent(ConfigError):
    """There is no store yet."""


@dataclass(frozen=True)
class Migration:
    steps: list[Step]
    store_exists: bool

    @property
    def alters_adopted(self) -> bool:
        return any(step.alters_adopted for step in self.steps)


def plan(transaction: Transaction) -> Migration:
    settings, inventory = transaction.config.store, transaction.inventory()
    exists = inventory.exists(f"{settings.schema_name}.migrations")
    applied = [row["name"] for row in transaction.rows(QUERIES["applied"])] if exists else []
    if not exists and (encoding := transaction.value(QUERIES["encoding"])) not in ("UTF8", "SQL_ASCII"):
        raise ConfigError(
            f"The store needs a UTF8 database, and this one is {encoding}. Set STOCKTAKE_STORE_URL to one."
        )
    adopted = (inventory.find(name) for name in (settings.issues, settings.outbox, settings.event_types) if name)
    allowed = {table.oid for table in adopted if table}
    for table in () if exists else inventory.tables:
        # The store's schema is never searched for mentions, so a table of the site's would keep no file alive there.
        if table.schema == settings.schema_name and table.kind != "v" and table.oid not in allowed:
            raise ConfigError(f"store.schema: the store needs a schema of its own, and this one has {table.qualified}.")
    steps = []
    # Creating a schema takes a privilege even with IF NOT EXISTS, and an administrator may have made it for us.
    if not exists and settings.schema_name not in inventory.schemas():
        create = QUERIES["create_schema"].format(schema=Identifier(settings.schema_name))
        steps.append(Step(f"Create the schema {settings.schema_name}", f"{create.as_string()};"))
    numbered = versions.pending(applied, settings)
    steps += job_schema.steps(transaction, inventory) + numbered
    steps += adoption.steps(transaction, inventory)
    return Migration(steps, exists)


def open_store(config: Config) -> Store:
    """The store, if it needs no migration."""
    store = Store(config)
    try:
        with store.transaction() as transaction:
            migration = plan(transaction)
            if not migration.steps:
                store.layout = SharedTables.of(config.store, transaction.inventory())
                return store
        if migration.store_exists or migration.alters_adopted:
            raise ConfigError("The store needs a migration. Run `stocktake migrate`; `--dry-run` shows the SQL first.")
        raise StoreAbsent(f"There is no store in schema '{config.store.schema_name}' yet. Run `stocktake scan` first.")
    except BaseException:
        store.close()
        raise


def script(config: Config) -> str:
    """The SQL that `migrate` would run now."""
    with Store(config) as store, store.transaction() as transaction:
        steps = plan(transaction).steps

    def shown(*, concurrent: bool) -> list[str]:
        return [f"-- {printable(step.description)}\n{step.sql}" for step in steps if step.concurrent == concurrent]

    parts = []
    if together := shown(concurrent=False):
        parts += [f"BEGIN;\nSET LOCAL lock_timeout = {milliseconds(config.scan.lock_timeout)};", *together, "COMMIT;"]
    if afterwards := shown(concurrent=True):
        parts += [f"SET lock_timeout = {_index_patience(config)};", *afterwards]
    return "\n\n".join(parts) or "-- The store is up to date."


def migrate(config: Config) -> list[Step]:
    """Bring the store up to date, and return what that took. It is safe to interrupt, and to run again."""
    with Store(config) as store:
        steps = _apply_together(store)
        if any(step.concurrent for step in steps):
            _apply_concurrent(store)
        return steps


def rebind_store(config: Config, by: str) -> list[str]:
    """Let the store serve the database that is watched now, and return what that took, as sentences."""
    with Reader(config.urls.watched, config.scan) as reader:
        watched = identify(reader.rows)
    with Store(config) as store, store.transaction() as transaction:
        return binding.rebind(transaction, watched, by)


def _apply_together(store: Store) -> list[Step]:
    """Everything but the indexes, all or nothing. A wait for a lock holds up the site's writers, so it is short."""
    for attempt in range(_LOCK_ATTEMPTS):
        time.sleep(attempt)  # lets the writers that queued behind the last attempt through
        with store.transaction() as transaction:
            transaction.lock("migrate")
            migration = plan(transaction)
            try:
                with transaction.connection.transaction():
                    _execute(transaction, migration)
            except psycopg.errors.LockNotAvailable:
                continue
            return migration.steps
    raise StoreError(
        "Another session kept a table locked for longer than scan.lock_timeout, so nothing was changed. "
        "Run `stocktake migrate` again when it has finished."
    )


def _execute(transaction: Transaction, migration: Migration) -> None:
    transaction.execute(QUERIES["limit_lock_waits"], {"limit": str(milliseconds(transaction.config.scan.lock_timeout))})
    for step in migration.steps:
        if not step.concurrent:
            with _blaming_the_configuration(f"Cannot do this step: {step.description}"):
                transaction.connection.execute(step.sql.encode())
    if migration.alters_adopted:
        _try_a_row(transaction)


def _try_a_row(transaction: Transaction) -> None:
    """Only a real insert shows whether the site's constraints and triggers accept Stocktake's rows."""
    layout, connection = SharedTables.of(transaction.config.store, transaction.inventory()), transaction.connection
    trial = Finding("stray_file", "registry", "stocktake-trial", "A trial, rolled back.", "", Units.unnamed(1), {})
    with connection.transaction(force_rollback=True):
        with _blaming_the_configuration(f"{layout.issues.table.qualified} refuses a trial issue (see issue_values)"):
            issue_id = insert_issue(connection, layout.issues, trial, trial.unit_set.digest())
        for column, value in [*(("severity", severity) for severity in SEVERITIES), ("status", "resolved")]:
            with _blaming_the_configuration(f"{layout.issues.table.qualified} refuses the {column} '{value}'"):
                parts = {"table": escaped(layout.issues.table.sql), "column": Identifier(column)}
                connection.execute(QUERIES["try_a_value"].format(**parts), {"value": value, "id": issue_id})
        with _blaming_the_configuration(f"{layout.outbox.table.qualified} refuses a trial event (see outbox_values)"):
            insert_event(connection, layout.outbox, "issue_opened", layout.issues.table.name, issue_id)


@contextmanager
def _blaming_the_configuration(what: str) -> Iterator[None]:
    try:
        yield
    except KeyTaken as error:
        raise ConfigError(f"{what}: {error} Nothing was changed.") from error
    except psycopg.errors.InsufficientPrivilege as error:
        advice = "STOCKTAKE_STORE_URL can name a role that may, or another database"
        raise StoreError(f"{what}: {safe_message(error)}. Nothing was changed. {advice}.") from error
    except (psycopg.ProgrammingError, psycopg.IntegrityError, psycopg.DataError, psycopg.NotSupportedError) as error:
        raise ConfigError(f"{what}: {safe_message(error)}. Nothing was changed.") from error


def _apply_concurrent(store: Store) -> None:
    # The lock is tried and not awaited: the build would wait for the waiter's snapshot, and deadlock.
    with store.transaction() as lock, store.connection() as connection:
        if not lock.try_lock("index"):
            raise Refused("Another `stocktake migrate` is building the index. Wait for it to finish.")
        lock.stay_open()
        with store.transaction() as transaction:
            steps = plan(transaction).steps
        # Behind a pooler, a session's setting would reach the site's own clients. The build blocks none of them.
        if connection.execute(QUERIES["backend"]).fetchone() == (connection.info.backend_pid,):
            connection.execute(QUERIES["set_lock_timeout"].format(limit=_index_patience(store.config)))
        try:
            for step in steps:
                connection.execute(step.sql.encode())
        except psycopg.errors.LockNotAvailable as error:
            raise StoreError(
                "A long transaction held up the index build. Run `stocktake migrate` again when it has finished."
            ) from error


def _index_patience(config: Config) -> int:
    return milliseconds(max(config.scan.lock_timeout, _INDEX_PATIENCE))
