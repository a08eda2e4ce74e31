"""The guide for a site with its own tables is run as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs/first-site.md").read_text("utf-8")
KNOWLEDGE_BASE = """
    CREATE TABLE documents (key text PRIMARY KEY, data jsonb);
    CREATE TABLE chunks (id int PRIMARY KEY, document_id text);
    INSERT INTO documents VALUES ('laws__a', '{"document_id": "laws/a"}'), ('laws__b', '{"document_id": "laws/b"}');
    INSERT INTO chunks VALUES (1, 'laws/a')"""
OUR_ISSUES = "SELECT coalesce_key, status FROM system_issues WHERE source <> 'desk'"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.S | re.M)


@pytest.fixture
def knowledge_base(new_site, library):
    second = new_site()
    second.sql(KNOWLEDGE_BASE)
    second.configure(blocks("toml")[1])
    second.env["STOCKTAKE_STORE_URL"] = library.url
    return second


@pytest.mark.slow
def test_the_guide_runs_and_prints_what_it_shows(library, knowledge_base):
    (library.folder / "kb.toml").write_text(blocks("toml")[1], "utf-8")
    # Findings exit with 1. Any other failure ends the script.
    script = 'set -e; stocktake() { command stocktake "$@" || [ $? = 1 ]; }\n' + "".join(blocks("sh"))
    path = os.pathsep.join([str(Path(sys.executable).parent), str(library.cluster.programs), os.environ["PATH"]])
    environment = os.environ | library.env | {"KB_URL": knowledge_base.url, "PATH": path}
    done = subprocess.run(["bash", "-c", script], cwd=library.folder, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    for line in "".join(blocks("text")).splitlines():
        assert line in done.stdout
    written = (library.folder / "stocktake.toml.bak").read_text("utf-8")
    for line in blocks("toml")[0].splitlines():
        assert line in written
    assert library.sql("SELECT sum(record_count), sum(orphan_count) FROM meta_catalog") == [(6, 0)]
    expected = {"drift:CAT-01": "resolved", "reported_orphans:CAT-SUM": "resolved", "unindexed:documents": "open"}
    assert dict(library.sql(OUR_ISSUES)) == expected
    assert library.value("SELECT count(*) FROM event_outbox WHERE event_type = 'issue_opened'") == 1 + len(expected)


def test_two_configurations_share_the_tables_and_leave_each_others_issues_alone(library, knowledge_base):
    library.run("init")
    library.sql("CREATE TABLE notes (); UPDATE system_issues SET issue_type = NULL")
    knowledge_base.sql("CREATE TABLE notes ()")
    knowledge_base.configure(blocks("toml")[1] + "[coverage]\nignore = ['chunks']")
    for each in (library, knowledge_base):
        each.run("migrate")
    for each in (library, knowledge_base, library):
        each.scan()
    issues = dict(library.sql(OUR_ISSUES))
    assert issues == {
        "drift:CAT-01": "open",
        "reported_orphans:CAT-SUM": "open",
        "unregistered:public.notes": "open",
        "untyped_issues:public.system_issues": "open",
        "unregistered:public.notes@stocktake_kb": "open",
        "unindexed:documents": "open",
    }

    knowledge_base.sql("DROP TABLE notes")
    for each in (knowledge_base, library):
        each.scan()
    assert dict(library.sql(OUR_ISSUES)) == issues | {"unregistered:public.notes@stocktake_kb": "resolved"}
