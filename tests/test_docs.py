"""The docs' examples are run, so that they stay true."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from stocktake.core.conditions import CONDITIONS
from stocktake.core.config.settings import Config
from tests.support.docs import ROOT, blocks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_toml_is_valid(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    for block in blocks(page, "toml"):
        Config.read(tomllib.loads(block))


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_condition_is_documented_with_its_type():
    rows = "".join((ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("concepts", "catalog")).splitlines()
    for name, condition in CONDITIONS.items():
        assert any(f"`{name}`" in row and f"`{condition.issue_type}`" in row for row in rows), name


def test_the_python_example_runs(site, monkeypatch, capsys):
    site.docs(["a", "gone"], ["a"])
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv("DATABASE_URL", site.url)
    exec(blocks("docs/commands.md", "python")[0], {})
    assert capsys.readouterr().out.splitlines()[1:] == ["docs failed 1", "True 1"]


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_it_shows(site):
    # Findings exit with 1. Any other failure ends the script.
    script = 'set -e; stocktake() { command stocktake "$@" || [ $? = 1 ]; }\n' + "".join(
        blocks("docs/tutorial.md", "sh")
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"DATABASE_URL": site.url, "PATH": path}
    done = subprocess.run(["bash", "-c", script], cwd=site.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    # The README's sample is a check of the same site.
    for line in "".join(blocks("docs/tutorial.md", "text") + blocks("README.md", "text")).splitlines():
        assert line == "..." or line in done.stdout


def test_troubleshooting_quotes_messages_that_exist():
    files = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".py", ".sql")]
    source = re.sub(r'"\n\s+f?"', "", "".join(path.read_text("utf-8") for path in files))
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.M)
    quoted = {message for row in rows for message in re.findall("`(.*?)`", row)}
    assert len(quoted) > 30
    assert {message for message in quoted if message not in source} == {"permission denied"}  # PostgreSQL's own words
