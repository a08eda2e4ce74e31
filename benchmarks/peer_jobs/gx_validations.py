"""Validates the tables named as arguments with Great Expectations, and prints each one's rows and unborn rows."""

import json
import sys

import great_expectations as gx
from great_expectations.data_context.types.base import DataContextConfig, InMemoryStoreBackendDefaults

# No built-in expectation compares a column with another table's, so the anti-join is custom SQL.
UNBORN = "SELECT t.id FROM {batch} t LEFT JOIN births b ON b.code = t.code WHERE b.code IS NULL"
# Written as a variable, since a literal URL must name a host, and this server has only a socket.
URL = "postgresql+psycopg2://postgres@/${PGDATABASE}?host=${PGHOST}&port=${PGPORT}"

# In memory and without Data Docs, so that no time goes on storing or rendering results.
config = DataContextConfig(
    store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
    analytics_enabled=False,
    progress_bars={"globally": False},
)
source = gx.get_context(config, mode="ephemeral").data_sources.add_postgres("site", connection_string=URL)
suite = gx.ExpectationSuite(
    "births",
    [
        gx.expectations.ExpectTableRowCountToBeBetween(min_value=1),
        gx.expectations.UnexpectedRowsExpectation(unexpected_rows_query=UNBORN),
    ],
)
answers = {}
for table in sys.argv[1:]:
    batch = source.add_table_asset(table, table_name=table).add_batch_definition_whole_table("all").get_batch()
    results = batch.validate(suite).results
    assert all(result.result for result in results), results
    measured = {result.expectation_config.type: result.result["observed_value"] for result in results}
    answers[table] = [measured["expect_table_row_count_to_be_between"], measured["unexpected_rows_expectation"]]
print(json.dumps(answers))
