import pytest

from tests.support.jobs import Cleanup


@pytest.fixture
def cleanup(site):
    return Cleanup(site)
