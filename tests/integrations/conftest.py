import pytest

from tests.support.places import KINDS, new_place
from tests.support.s3 import bucket

__all__ = ["bucket"]


@pytest.fixture(params=KINDS)
def place(request):
    return new_place(request, request.param)
