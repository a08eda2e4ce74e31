from pathlib import Path

import pytest


@pytest.fixture
def library(site):
    site.sql(Path(__file__).with_name("own_tables.sql").read_text("utf-8"))
    return site
