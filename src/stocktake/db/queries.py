"""Named SQL from the file `queries.sql` of a package."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from psycopg.sql import SQL, Composable, Composed, Literal


class Queries:
    """`Queries(__file__)["x"]` is the statement after the line `-- name: x` in the `queries.sql` beside the module."""

    def __init__(self, module_file: str) -> None:
        self._path = Path(module_file).with_name("queries.sql")

    @cached_property
    def _statements(self) -> dict[str, SQL]:
        _, *parts = re.split(r"^-- name: (\w+)\n", self._path.read_text("utf-8"), flags=re.MULTILINE)
        bodies = (re.sub(r"^--.*\n", "", body, flags=re.MULTILINE).strip().rstrip(";") for body in parts[1::2])
        return {name: SQL(body) for name, body in zip(parts[::2], bodies, strict=True)}

    def __getitem__(self, name: str) -> SQL:
        return self._statements[name]


def configured(expression: str | None) -> Composable:
    """An expression from the configuration; true if there is none. The line break ends any trailing comment."""
    return Composed([SQL("("), SQL(expression), SQL("\n)")]) if expression else SQL("true")


def text_array(texts: Collection[str]) -> str:
    """A parameter for `$1::text[]`. The driver takes several times as long, and as much memory, to send a long list."""
    joined = "\0".join(texts)
    return '{"' + joined.replace("\\", "\\\\").replace('"', '\\"').replace("\0", '","') + '"}' if texts else "{}"


def sql_literal(text: str) -> str:
    """For SQL that is written into the configuration."""
    return Literal(text).as_string().strip()
