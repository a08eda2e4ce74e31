"""SQL that tells whether a row changed a moment ago, so that its file or its point may still be on the way."""

from datetime import timedelta

from psycopg.sql import Composable

from stocktake.db.queries import Queries
from stocktake.db.tables import NUMBER_TYPES, Column
from stocktake.errors import ConfigError

QUERIES = Queries(__file__)
_QUERY_FOR_TYPE = {"timestamptz": "moment", "timestamp": "moment_without_zone", "date": "day"}
_QUERY_FOR_TYPE |= dict.fromkeys(NUMBER_TYPES - {"int2"}, "since_1970")


def changed_within(column: Column, grace: timedelta, option: str) -> Composable:
    """True if `column` lies within `grace` of now, and otherwise false, never NULL.

    A time far in the future is a wrong one. It does not count, or its row would be pending for ever.
    """
    if column.base_type not in _QUERY_FOR_TYPE:
        raise ConfigError(
            f"{option}: '{column.name}' is not a timestamp column, a date, or seconds or milliseconds since 1970."
        )
    query = QUERIES[_QUERY_FOR_TYPE[column.base_type] if grace else "never"]
    return query.format(changed=column.sql, grace=grace, seconds=grace.total_seconds())
