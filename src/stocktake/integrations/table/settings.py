"""The options of a mirror table."""

from stocktake.config.section import Section
from stocktake.config.values import Name, Sql, Variable


class TableSettings(Section):
    table: Name
    url_env: Variable | None = None
    filter: Sql | None = None
