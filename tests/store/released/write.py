"""Has an earlier release write the site in this folder. The files here are those of commit c2b5438.

git archive c2b5438 src | tar -x -C OLD
PYTHONPATH=OLD/src python -m tests.store.released.write
"""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from stocktake.demo.cluster import find_programs, private_cluster
from tests.support.site import Site

HERE = Path(__file__).parent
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
