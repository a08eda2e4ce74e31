"""The hot queries must be able to use a site's indexes."""

import pytest
from psycopg.sql import SQL

from stocktake.db.reader import Reader
from stocktake.detect.births import Births
from stocktake.model import Decisions
from stocktake.site import Site


@pytest.mark.parametrize(
    ("row_type", "birth_type"), [("text", "text"), ("varchar(9)", "text"), ("int", "text"), ("text", "int")]
)
def test_the_second_look_is_an_indexed_anti_join(site, row_type, birth_type):
    site.sql(f"""
        CREATE TABLE births (code {birth_type} UNIQUE, tbl text); INSERT INTO births SELECT generate_series(1, 20000);
        CREATE TABLE things (id int PRIMARY KEY, code {row_type});
        INSERT INTO things SELECT n, n FROM generate_series(1, 20000) n;
        ANALYZE""")
    site.configure(
        "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code' }\n[registry.things]"
    )
    config = site.config()
    with Reader(config.urls.watched, config.scan) as reader:
        survey = Site.survey(config, reader, Decisions())
        probe = Births.of(survey).not_born_here(survey.registries["things"])
        near, parameters = probe.rows.near(["7", "8"])
        plan = "\n".join(line for (line,) in reader.rows(SQL("EXPLAIN ") + probe.query(near), *parameters))
    assert ("Anti Join" in plan, "Seq Scan" in plan, "SubPlan" in plan) == (True, False, False), plan
