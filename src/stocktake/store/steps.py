"""What `migrate` does is a list of steps, which `--dry-run` prints and a real run executes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    description: str
    sql: str
    alters_adopted: bool = False
    concurrent: bool = False  # cannot run in a transaction, so it follows the others' commit
    option: str | None = None  # the option whose SQL is part of it
