"""Creates and upgrades the store, and opens one that is ready."""

import importlib.util
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Identifier

from stocktake.core.config.settings import Config, StoreSettings
from stocktake.core.errors import ConfigError, Refused, StoreError
from stocktake.core.text import printable
from stocktake.db.connections import milliseconds, safe_message
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.replica import identify
from stocktake.store import adoption, binding, versions
from stocktake.store.session import Store, Transaction
from stocktake.store.shared_rows import is_a_refusal
from stocktake.store.shared_tables import SharedTables
from stocktake.store.trial import try_the_sites_tables
from stocktake.store.versions import Step

QUERIES = Queries(__file__)
_LOCK_ATTEMPTS = 3
_CHANGES_THE_HASH = "0013_severity_and_news"
# A concurrent index build waits for older transactions without blocking anyone, so it can afford patience.
_INDEX_PATIENCE = timedelta(seconds=30)
_RUN_EACH = SQL("DECLARE statement text; BEGIN FOR statement IN {} LOOP EXECUTE statement; END LOOP; END")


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
    if not exists:
        _require_a_fit_place(transaction, inventory)
    steps = []
    # Creating a schema takes a privilege even with IF NOT EXISTS, and an administrator may have made it for us.
    if not exists and settings.schema_name not in inventory.schemas():
        create = QUERIES["create_schema"].format(schema=Identifier(settings.schema_name))
        steps.append(Step(f"Create the schema {settings.schema_name}", f"{create.as_string()};"))
    numbered = versions.pending(applied, settings)
    steps += _job_queue_steps(transaction, inventory) + numbered
    steps += adoption.steps(transaction, inventory)
    if exists and _CHANGES_THE_HASH not in applied:
        steps += adoption.rewrite_old_issues(transaction, inventory)
    return Migration(steps, exists)


def _require_a_fit_place(transaction: Transaction, inventory: Inventory) -> None:
    settings, encoding = transaction.config.store, transaction.value(QUERIES["encoding"])
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise ConfigError(
            f"The store needs a UTF8 database, and this one is {encoding}. Set STOCKTAKE_STORE_URL to one."
        )
    adopted = _adopted_oids(settings, inventory)
    for table in inventory.tables:
        # The store's schema is never searched for mentions, so a table of the site's would keep no file alive there.
        if table.schema == settings.schema_name and table.kind != "v" and table.oid not in adopted:
            raise ConfigError(f"store.schema: the store needs a schema of its own, and this one has {table.qualified}.")


def _adopted_oids(settings: StoreSettings, inventory: Inventory) -> list[int]:
    tables = (inventory.find(name) for name in (settings.issues, settings.outbox, settings.event_types) if name)
    return [table.oid for table in tables if table]


def _job_queue_sql() -> Path:
    """Procrastinate's folder of SQL, found without importing the package, which would slow down every command."""
    package = importlib.util.find_spec("procrastinate")
    if package is None or package.origin is None:
        raise ConfigError("The package procrastinate is not installed. Install Stocktake again.")
    return Path(package.origin).with_name("sql")


def _job_queue_steps(transaction: Transaction, inventory: Inventory) -> list[Step]:
    """Install or upgrade Procrastinate's tables in the store's schema."""
    schema, folder = transaction.config.store.schema_name, _job_queue_sql()
    shipped = {path.stem: path for path in sorted((folder / "migrations").glob("*.sql"))}
    if inventory.exists(f"{schema}.job_migrations"):
        applied = {row["name"] for row in transaction.rows(QUERIES["job_migrations"])}
        if applied - shipped.keys():
            raise ConfigError(f"The job queue in schema '{schema}' is newer than this program. Upgrade Stocktake.")
        names = [name for name in shipped if name not in applied]
        description, scripts = "Upgrade the job queue", [shipped[name].read_text("utf-8") for name in names]
    else:
        names, description = list(shipped), "Create the job queue"
        scripts = [(folder / "schema.sql").read_text("utf-8"), f"{QUERIES['create_job_migrations'].as_string()};"]
    if not names:
        return []
    scripts += [
        f"{QUERIES['add_job_migrations'].format(names=names).as_string()};",
        f"{QUERIES['pin_search_path'].as_string()};",
    ]
    return [Step(description, versions.in_schema("\n".join(scripts), schema))]


def _steps(transaction: Transaction) -> list[Step]:
    """The plan's steps, and then the one that leaves the store to the owner of its schema.

    Adopted tables must be altered by their owner, who thus runs `migrate`, while another role runs the scans.
    """
    steps, settings = plan(transaction).steps, transaction.config.store
    owner = transaction.value(QUERIES["other_owner"], {"schema": settings.schema_name})
    if owner is None:
        return steps
    adopted = _adopted_oids(settings, transaction.inventory())
    statements = QUERIES["handing_over"].format(schema=settings.schema_name, adopted=adopted)
    if steps or transaction.connection.execute(statements).fetchone():
        body = _RUN_EACH.format(statements).as_string()
        steps.append(Step(f"Give the store's tables to {owner}", SQL("DO {};").format(body).as_string()))
    return steps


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
        steps = _steps(transaction)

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
            steps = _steps(transaction)
            try:
                with transaction.connection.transaction():
                    _execute(transaction, steps)
            except psycopg.errors.LockNotAvailable:
                continue
            return steps
    raise StoreError(
        "Another session kept a table locked for longer than scan.lock_timeout, so nothing was changed. "
        "Run `stocktake migrate` again when it has finished."
    )


def _execute(transaction: Transaction, steps: list[Step]) -> None:
    settings = transaction.config.store
    transaction.execute(QUERIES["limit_lock_waits"], {"limit": str(milliseconds(transaction.config.scan.lock_timeout))})
    for step in steps:
        if not step.concurrent:
            _take(transaction, step)
    if settings.issues or settings.outbox:
        transaction.store.layout = SharedTables.of(settings, transaction.inventory())
        try_the_sites_tables(transaction)


def _take(transaction: Transaction, step: Step) -> None:
    try:
        transaction.connection.execute(step.sql.encode())
    except psycopg.Error as error:
        if not is_a_refusal(error):
            raise
        message = f"Cannot do this step: {step.description}: {safe_message(error)}. Nothing was changed."
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            raise StoreError(f"{message} STOCKTAKE_STORE_URL can name a role that may, or another database.") from error
        raise ConfigError(f"{message} See {step.option}." if step.option else message) from error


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
