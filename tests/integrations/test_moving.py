import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import blocks
from tests.support.places import FolderPlace, new_place
from tests.support.site import found

CONFIG = """
scan = { grace = "0s", settle = "0s" }
[registry.photos.files]
root = "uploads"
column = "path"
checksum = "sum"
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["folder", "ceph"])
def test_the_guide_brings_every_file_over(request, site, kind):
    files = {f"2024/{number}.jpg": f"photo {number}".encode() for number in range(14)}
    site.sql("CREATE TABLE photos (id serial PRIMARY KEY, path text, sum text)")
    old, new = FolderPlace(site.folder / "uploads"), new_place(request, kind, "new")
    for path, content in files.items():
        site.sql("INSERT INTO photos VALUES (DEFAULT, %s, encode(sha256(%s), 'hex'))", [path, content])
        old.put(path, content)
    old.put("leftover.jpg", b"of no row")
    new.put(".here", b"")
    new.put("2024/0.jpg", files["2024/0.jpg"])
    site.configure(CONFIG)

    def follow(commands):
        script = f'set -e; stocktake() {{ command stocktake "$@" || [ $? = 1 ]; }}\n{commands}'
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | site.env | {"PATH": path, "NEW": new.root}
        done = subprocess.run(["bash", "-c", script], cwd=site.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    check, bring_over, look_back = blocks("docs/restoring.md", "sh")[-3:]
    assert "13 rows" in follow(check)
    follow(bring_over)
    assert new.everything() == files | {".here": b""}
    assert found(site.check()) == {}
    assert "leftover.jpg" in follow(look_back)
    assert old.everything() == files | {"leftover.jpg": b"of no row"}
