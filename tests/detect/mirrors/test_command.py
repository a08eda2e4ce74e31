"""An index that a command prints. Whatever goes wrong with it, it never looks empty."""

import json
import os
import sys

import pytest

from stocktake.core.errors import Refused
from tests.support.site import found, wait_until


def configure(site, command, extra=""):
    site.sql("CREATE TABLE notes AS SELECT 1 id")
    site.configure(f"[registry.notes]\nkey = 'id'\n[registry.notes.mirror]\ncommand = {json.dumps(command)}\n{extra}")


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("echo '{\"id\": 1}'; echo hunter2 >&2; exit 7", "exited with 7"),
        ("kill -9 $$", "ended by signal 9"),
        ("echo '{\"id\": 1}'; echo hunter2", "line 2 of the output of sh is not a JSON object"),
        ("echo '[1]'", "line 1"),
        ('echo \'{"error": "hunter2"}\'', "has an id or the mirror's key"),
        ("printf '{\"id\": 1'", "line 1"),
        ("printf '\\377\\n'", "line 1"),
        ("sleep 60", "see the mirror's `timeout`"),
        ("yes '{\"id\": 1}'", "ran for over"),
        ("exec >&-; sleep 60", "did not exit"),
    ],
)
def test_a_command_that_goes_wrong_is_unverifiable(site, script, says):
    configure(site, ["sh", "-c", script], "timeout = '300ms'" if "sleep" in script or "yes" in script else "")
    report = site.check()
    assert found(report) == {"unverifiable:notes": 1}
    assert says in report.findings[0].summary
    assert "hunter2" not in report.findings[0].summary


def test_a_missing_program_is_named(site):
    configure(site, ["./export"])
    assert "cannot run ./export: No such file" in site.check().findings[0].summary


def test_what_a_hung_command_started_is_ended_too(site):
    configure(site, ["sh", "-c", "(sleep 60; :) 3>held & wait"], "timeout = '500ms'")
    os.mkfifo(site.folder / "held")
    with open(os.open(site.folder / "held", os.O_RDONLY | os.O_NONBLOCK), "rb") as held:
        assert found(site.check()) == {"unverifiable:notes": 1}
        wait_until(lambda: held.read() == b"", 20)  # None while any process still has it open


def test_it_runs_in_the_folder_without_a_shell_and_without_secrets(site, monkeypatch):
    for name, value in {
        "DATABASE_URL": "a",
        "PGPASSWORD": "b",
        "COPY": site.url,
        "SEARCH_KEY": "c",
        **site.env,
    }.items():
        monkeypatch.setenv(name, value)
    script = (
        "import json, os, sys; json.dump([sys.argv[1], list(os.environ)], open('seen', 'w')); print('\\n{\"id\": 1}')"
    )
    configure(site, [sys.executable, "-c", script, "$HOME; *"])
    assert found(site.check()) == {}
    argument, variables = json.loads((site.folder / "seen").read_text())
    assert argument == "$HOME; *"
    assert "SEARCH_KEY" in variables
    assert not {"DATABASE_URL", "PGPASSWORD", "COPY", "STOCKTAKE_DATABASE_URL"} & set(variables)


def test_its_ghosts_are_not_deleted(site, cleanup):
    configure(site, ["echo", '{"id": 2}'])
    assert "delete_points" not in cleanup.scan().findings[0].next_action
    with pytest.raises(Refused, match="own tools"):
        cleanup.propose("ghost:notes", "delete_points", "**")
