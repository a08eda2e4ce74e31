import pytest

from stocktake.core.config.settings import ScanSettings
from stocktake.core.config.urls import Urls
from stocktake.db.reader import Reader


@pytest.fixture
def open_reader(site):
    """Opens a reader as the site's reading role of the moment."""
    return lambda: Reader(Urls.from_environment(site.env).watched, ScanSettings())
