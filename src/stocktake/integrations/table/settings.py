"""The options of a mirror table."""

from stocktake.config.values import Name, Section, Sql, Variable


class TableSettings(Section):
    table: Name
    url_env: Variable | None = None
    filter: Sql | None = None
