"""The numbered migrations, and what `check` reads from a store without writing to it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from psycopg.sql import SQL, Identifier

from stocktake.core.config.settings import StoreSettings
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import Decisions
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row

QUERIES = Queries(__file__)
_FOLDER = Path(__file__).with_name("migrations")


@dataclass(frozen=True)
class Step:
    """What `migrate` does is a list of steps, which `--dry-run` prints and a real run executes."""

    description: str
    sql: str
    alters_adopted: bool = False
    concurrent: bool = False  # cannot run in a transaction, so it follows the others' commit
    option: str | None = None  # the option whose SQL is part of it


def refuse_newer(applied: Collection[str], schema: str) -> None:
    if unknown := sorted(set(applied) - {path.stem for path in _FOLDER.glob("*.sql")}):
        raise ConfigError(
            f"The store in schema '{schema}' is newer than this program (it has migration {unknown[-1]}). "
            "Upgrade Stocktake."
        )


def pending(applied: Collection[str], settings: StoreSettings) -> list[Step]:
    """A migration that starts `-- unless adopted: issues` waits for as long as that table is the site's."""
    refuse_newer(applied, settings.schema_name)
    steps = []
    for path in sorted(_FOLDER.glob("*.sql")):
        if path.stem in applied:
            continue
        script = path.read_text("utf-8")
        if unless := re.match(r"-- unless adopted: (\w+)\n", script):
            if getattr(settings, unless[1]):
                continue
            script = script[unless.end() :]
        record = SQL("INSERT INTO migrations (name) VALUES ({});").format(path.stem).as_string()
        body = f"{script.strip()}\n{record}"
        steps.append(Step(f"Apply migration {path.stem}", in_schema(body, settings.schema_name)))
    return steps


def in_schema(script: str, schema: str) -> str:
    """A script whose unqualified names are the store's. pg_temp comes last, so that nothing can shadow them."""
    enter = SQL("SET LOCAL search_path = {}, pg_temp;").format(Identifier(schema)).as_string()
    return f"{enter}\n{script}\nSET LOCAL search_path TO DEFAULT;"


def read_decisions(store: Reader, schema: str) -> Decisions:
    try:
        with store.snapshot() as snapshot:
            if not snapshot.value(QUERIES["store_exists"], schema):
                return Decisions()

            def read(name: str) -> list[Row]:
                return snapshot.rows(QUERIES[name].format(schema=Identifier(schema)))

            refuse_newer([name for (name,) in read("applied")], schema)
            ratified = frozenset(condition for (condition,) in read("ratified"))
            return Decisions(ratified, dict(read("labels")))
    except Unreadable as error:
        return Decisions(unreadable=str(error))
