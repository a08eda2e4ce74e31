import os
import pty
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stocktake.cli.report_text import print_report
from tests.support.files import files_config

HOSTILE = "=[red]x\x1b[2J\n"


def test_a_finding_reads_as_a_sentence_with_examples_and_a_next_step(site):
    site.docs(["a", "gone"], ["a"])
    done = site.run("check", 1)
    assert done.stderr == ""
    for text in ("1 row of docs is missing a file", "2: gone is missing", "Next: Restore", "1 finding."):
        assert text in done.stdout


def test_a_row_that_is_too_new_to_be_called_missing_is_not_passed_over_in_silence(site):
    site.docs(["a", "slow"], ["a"], files_config("changed = 'made'"))
    site.sql("ALTER TABLE docs ADD made timestamptz DEFAULT now()")
    assert "docs: recent rows lack 1 file, still within the grace period." in site.run("check").stdout


def test_twenty_units_are_listed_unless_all_are_asked_for(site):
    site.docs(["a"], ["a", *map(str, range(25))])
    assert len(site.json("scan", 1)["findings"][0]["units"]) == 20
    assert len(site.json("check --all-units", 1)["findings"][0]["units"]) == 25
    assert len(site.json("issues show 1 --all-units")["unit_details"]) == 25
    lines = site.run("issues show stray_file:docs --format csv").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["unit", *map(str, range(25))]


def test_a_hostile_name_stays_text(site):
    site.docs(["a"], ["a", HOSTILE])
    assert site.json("scan", 1)["findings"][0]["units"] == [HOSTILE]
    for command, exit_code in (("check", 1), ("issues show 1", 0)):
        assert "=[red]x\\x1b[2J\\n" in site.run(command, exit_code).stdout
    for command, exit_code in (("check", 1), ("issues show 1", 0)):
        assert "'=[red]x\\x1b[2J\\n" in site.run(f"{command} --format csv", exit_code).stdout


def test_a_terminal_gets_progress_and_commands_in_one_piece(site):
    site.docs(["a"], ["a", "b"])
    site.env |= {"TERM": "xterm", "COLUMNS": "50"}
    ours, theirs = pty.openpty()
    process = site.start("check", stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 1
    assert b"Connecting" in screen
    assert b"stocktake plans propose stray_file:docs --action quarantine --match /b --by NAME" in screen


def test_relative_paths_start_at_the_configuration(site):
    site.docs(["a"], ["a"])
    site.write("etc/other.toml", "registry.docs.files = { root = '../up', column = 'path' }")
    (site.folder / "stocktake.toml").unlink()
    for command in ("check --config etc/other.toml", "--config etc/other.toml check"):
        site.run(command)


def test_version(site):
    assert site.run("--version").stdout.startswith("stocktake 0.")


def test_installed_completion_works_in_bash(site, tmp_path):
    (tmp_path / ".bashrc").write_text("alias mine=true")
    site.env |= {"HOME": str(tmp_path), "SHELL": "/bin/bash"}
    for _ in range(2):
        site.run("--install-completion")
    assert (tmp_path / ".bashrc").read_text() == "alias mine=true\nsource ~/.bash_completions/stocktake.sh\n"

    script = ". ~/.bashrc; COMP_WORDS=(stocktake mig); COMP_CWORD=1; _stocktake_completion stocktake; echo $COMPREPLY"
    environment = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True) == "migrate\n"


def test_a_check_loads_no_library_that_it_does_not_need(site):
    def imports():
        return {line.rpartition("|")[2].strip() for line in site.run("check").stderr.splitlines()}

    site.docs(["a"], ["a"])
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = imports()
    assert "psycopg" in imported
    assert imported.isdisjoint({"pydantic", "pydantic_core", "rich", "procrastinate", "httpx", "boto3", "regex"})
    site.configure("[registry.docs]")
    assert imports().isdisjoint(f"stocktake.{name}" for name in ("frameworks", "detect.orphans", "detect.files"))


def test_a_built_wheel_holds_all_that_a_scan_needs(site, tmp_path):
    site.docs(["a"], ["a", "x"])
    checkout = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=checkout, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    site.env["PYTHONPATH"] = str(tmp_path / "installed")
    site.run("scan", 1)
    shutil.rmtree(tmp_path / "installed/stocktake/cli")
    assert site.start("scan").communicate()[1], "the checkout was used, not the wheel"


def test_a_report_prints_its_notes_and_what_it_left_out(site, capsys):
    site.docs(["a"], ["a"])
    report = site.check()
    [docs] = report.registries
    said = {"notes": ["A draft names 1 file."], "left_out": ["The table logs was not searched."]}
    print_report(
        replace(report, registries=[replace(docs, details=said)]), site.config(), all_units=False, recorded=False
    )
    printed = capsys.readouterr().out
    assert "docs: A draft names 1 file." in printed
    assert "Not checked:\n  docs: The table logs was not searched." in printed


def test_the_status_folds_tables_that_are_only_counted(site):
    site.docs(["a"], ["a"], "".join(f"registry.table{number}.table = 'docs'\n" for number in range(5)))
    site.scan()
    assert "table3" not in site.run("status").stdout
    assert "table3" in site.run("status --all").stdout


def test_archiving_can_insist_on_what_was_seen_and_be_taken_back(site):
    site.docs(["a"], ["a", "b"])
    site.scan()
    seen = site.json("issues show 1")["state"]
    site.files("up/c")
    site.scan()
    assert "now has 2 units, not 1" in site.run(f"issues archive 1 --reason known --seen {seen}", 2).stderr
    assert "with 2 units" in site.run("issues archive 1 --reason known").stdout
    assert site.json("issues unarchive 1")["status"] == "open"
