"""Reviews the views, materialized views, functions and procedures of one schema."""

from collections.abc import Iterator

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.detect.hardcode import rules
from stocktake.detect.hardcode.sql_text import review_sql
from stocktake.detect.hardcode.vocabulary import Vocabulary
from stocktake.errors import Unreadable

QUERIES = Queries(__file__)


def review_schema(
    reader: Reader, schema: str, vocabulary: Vocabulary, failures: list[Unreadable]
) -> Iterator[dict[str, str]]:
    """The first fault of each object, by its name. What cannot be parsed joins `failures`."""
    with reader.snapshot() as snapshot:
        if not snapshot.value(QUERIES["schema_exists"], schema):
            raise Unreadable(f"there is no schema {schema}")
        objects = snapshot.rows(QUERIES["objects"], schema)
    for name, comment, source, returns in objects:
        waiver = rules.waiver(comment or "")
        faults = [] if waiver or source is None else list(review_sql(source, returns or (), vocabulary))
        if fault := next(filter(None, faults), None):
            yield {name: fault + (rules.WITHOUT_REASON if waiver is False else "")}
        elif faults:
            failures.append(Unreadable(f"cannot parse a statement of {schema}.{name} that mentions catalog data"))
        else:
            yield {}
