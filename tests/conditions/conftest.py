import pytest

from stocktake.detect.schedule import run_checks


@pytest.fixture
def between_looks(monkeypatch):
    """Takes a function to run each time that a check has paused for another look."""

    def arrange(act):
        monkeypatch.setattr("stocktake.detect.run.run_checks", lambda *arguments: run_checks(*arguments[:-1], act))

    return arrange
