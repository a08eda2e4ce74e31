"""Installs and upgrades Procrastinate's tables in the store's schema."""

import importlib.util
from pathlib import Path

from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.errors import ConfigError
from stocktake.store.session import Transaction
from stocktake.store.steps import Step
from stocktake.store.versions import in_schema

QUERIES = Queries(__file__)


def _sql_folder() -> Path:
    """Found without importing the package, which would slow down every command."""
    package = importlib.util.find_spec("procrastinate")
    if package is None or package.origin is None:
        raise ConfigError("The package procrastinate is not installed. Install Stocktake again.")
    return Path(package.origin).with_name("sql")


def steps(transaction: Transaction, inventory: Inventory) -> list[Step]:
    schema, folder = transaction.config.store.schema_name, _sql_folder()
    shipped = {path.stem: path for path in sorted((folder / "migrations").glob("*.sql"))}
    if inventory.exists(f"{schema}.job_migrations"):
        applied = {row["name"] for row in transaction.rows(QUERIES["applied"])}
        if applied - shipped.keys():
            raise ConfigError(f"The job queue in schema '{schema}' is newer than this program. Upgrade Stocktake.")
        names = [name for name in shipped if name not in applied]
        description, scripts = "Upgrade the job queue", [shipped[name].read_text("utf-8") for name in names]
    else:
        names, description = list(shipped), "Create the job queue"
        scripts = [(folder / "schema.sql").read_text("utf-8"), f"{QUERIES['create_record'].as_string()};"]
    if not names:
        return []
    scripts += [f"{QUERIES['record'].format(names=names).as_string()};", f"{QUERIES['pin_search_path'].as_string()};"]
    return [Step(description, in_schema("\n".join(scripts), schema))]
