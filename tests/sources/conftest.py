import pytest

from stocktake.detect import schedule
from tests.support.mirrors import folder_index, index, qdrant, server_index, stand_in, table_index
from tests.support.s3 import bucket, moto_endpoint

__all__ = ["bucket", "folder_index", "index", "moto_endpoint", "qdrant", "server_index", "stand_in", "table_index"]


@pytest.fixture
def between_looks(monkeypatch):
    """Takes a write to make after the first look of the next run, and before its second."""

    def arrange(write):
        writes = [write]

        def run_checks(checks, ledger, threads, progress, _):
            schedule.run_checks(checks, ledger, threads, progress, lambda: writes and writes.pop()())

        monkeypatch.setattr("stocktake.detect.run.run_checks", run_checks)

    return arrange
