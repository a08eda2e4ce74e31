"""SQL that tells whether a row changed a moment ago, so that its file or its point may still be on the way."""

from datetime import timedelta

from psycopg.sql import SQL, Composable

from stocktake.db.tables import NUMBER_TYPES, Column
from stocktake.errors import ConfigError

_MOMENT = SQL("{changed} > now() - {grace} AND {changed} < now() + {grace}")
# Such a column holds UTC if a framework writes it, and local time if the database does.
_MOMENT_WITHOUT_ZONE = SQL("""
    ({changed} > localtimestamp - {grace} AND {changed} < localtimestamp + {grace})
    OR ({changed} > (now() AT TIME ZONE 'UTC') - {grace} AND {changed} < (now() AT TIME ZONE 'UTC') + {grace})""")
# The change may have come at any time of that day.
_DAY = SQL("""
    {changed} BETWEEN least(localtimestamp - {grace}, (now() AT TIME ZONE 'UTC') - {grace})::date
    AND greatest(localtimestamp + {grace}, (now() AT TIME ZONE 'UTC') + {grace})::date""")
# Seconds and milliseconds cannot be mistaken for each other, as they differ a thousandfold.
_SINCE_1970 = SQL("""
    abs({changed}::float8 - (SELECT date_part('epoch', now()))) < {seconds}
    OR abs({changed}::float8 / 1000 - (SELECT date_part('epoch', now()))) < {seconds}""")
_TEST_FOR_TYPE = {"timestamptz": _MOMENT, "timestamp": _MOMENT_WITHOUT_ZONE, "date": _DAY}
_TEST_FOR_TYPE |= dict.fromkeys(NUMBER_TYPES - {"int2"}, _SINCE_1970)


def changed_within(column: Column, grace: timedelta, option: str) -> Composable:
    """True if `column` lies within `grace` of now, and otherwise false, never NULL.

    A time far in the future is a wrong one. It does not count, or its row would be pending for ever.
    """
    if column.base_type not in _TEST_FOR_TYPE:
        raise ConfigError(
            f"{option}: '{column.name}' is not a timestamp column, a date, or seconds or milliseconds since 1970."
        )
    if not grace:
        return SQL("false")
    test = _TEST_FOR_TYPE[column.base_type].format(changed=column.sql, grace=grace, seconds=grace.total_seconds())
    return SQL("(({}) IS TRUE)").format(test)
