"""Has an earlier release write the site whose configuration is in the folder that is named after its commit.

git archive COMMIT src tests | tar -x -C OLD
PYTHONPATH=OLD/src:OLD python tests/store/released/write.py COMMIT
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stocktake.demo.cluster import find_programs, private_cluster
from tests.support.site import Site

HERE = Path(__file__).with_name(sys.argv[1])
TABLES = """
CREATE TABLE docs (id int PRIMARY KEY, path text); INSERT INTO docs VALUES (1, 'a.pdf'), (2, 'lost.pdf');
CREATE TABLE photos (id int PRIMARY KEY, path text); INSERT INTO photos VALUES (1, 'p.jpg');
CREATE TABLE posts (id int PRIMARY KEY); INSERT INTO posts VALUES (1);
CREATE TABLE chunks (id int PRIMARY KEY, post int, body text); INSERT INTO chunks VALUES (1, 1, 'one'), (2, 2, 'two');
CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1);
CREATE TABLE note_chunks (id int PRIMARY KEY, note int); INSERT INTO note_chunks VALUES (1, 1), (2, 2);
CREATE TABLE tags AS SELECT generate_series(1, 5) id;
CREATE TABLE catalog (code text PRIMARY KEY, source_location text, record_count int);
INSERT INTO catalog VALUES ('T', 'tags', 3)"""
ADOPTED_TABLES = """
CREATE TABLE tickets (id serial PRIMARY KEY, title text NOT NULL, issue_type text, evidence_snapshot json);
CREATE TABLE outbox (id serial PRIMARY KEY, event_type text NOT NULL, subject_table text, subject_ref text);
CREATE TABLE flags AS SELECT 1 AS id"""
COMMANDS = (
    "plans propose stray_file:docs --action quarantine --by dev",
    "plans propose ghost:posts --action delete_points --by dev",
    "plans propose stray_file:photos --action quarantine --by dev",
    "plans propose ghost:notes --action delete_points --by dev",
    "plans approve 1 --by ops",
    "plans approve 2 --by ops",
    "worker --drain",
    "issues archive phantom:docs --reason known --by ops",
)

with private_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
    site = Site(cluster, "postgres", Path(folder))
    site.sql(TABLES)
    site.files("up/a.pdf", "up/old/leftover.pdf", "photos/p.jpg", "photos/spare.jpg")
    shutil.copy(HERE / "stocktake.toml", folder)
    if site.config().store.issues:
        site.sql(ADOPTED_TABLES)
        site.run("migrate")
        site.run("scan", 1)
        site.sql("DELETE FROM flags")  # leaves a resolved issue whose units were those of an open one
    site.run("scan", 1)
    for command in COMMANDS:
        site.run(command)
    dump = subprocess.check_output([find_programs() / "pg_dump", "--inserts", "--no-owner", site.url], text=True)
    (HERE / "dump.sql").write_text(re.sub(r"(?m)^(--.*|\\.*|)\n", "", dump), "utf-8")
    files = {
        str(path.relative_to(folder)): {"text": path.read_text(), "modified_ns": path.stat().st_mtime_ns}
        for path in sorted(site.folder.glob("*/**/*"))
        if path.is_file()
    }
    (HERE / "files.json").write_text(json.dumps(files, indent=2) + "\n")
