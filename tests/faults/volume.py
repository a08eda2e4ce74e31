"""The site's folder, on a small disk of its own where mounting is allowed."""

import errno
import itertools
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

QUARANTINE = ".stocktake-quarantine"
MARKER = ".mounted"


def _mount_tmpfs(folder):
    options = "size=24m,nr_inodes=4000"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "faults", folder], check=True, capture_output=True)


@cache
def may_mount():
    with tempfile.TemporaryDirectory() as folder:
        try:
            _mount_tmpfs(folder)
        except (OSError, subprocess.CalledProcessError):
            return False
        subprocess.run(["umount", folder], check=True)
        return True


class Files:
    def survey(self):
        """The files in place, as {path: content}, and those in quarantine, as [(plan id, path, content)]."""
        in_place, kept = {}, []
        for path, content in self.everything().items():
            if path.startswith(QUARANTINE):
                _, plan, original = path.split("/", 2)
                if not original.startswith(QUARANTINE):  # that is the quarantine folder's own, such as its manifest
                    kept.append((int(plan.partition("-")[0]), original, content))
            elif path != MARKER:
                in_place[path] = content
        return in_place, kept


class Volume(Files):
    """Stocktake sees `root`. The site goes on reaching the same files while that is unmounted."""

    def __init__(self, folder):
        self.root, self._disk, self.is_mounted = folder / "up", folder / "disk", False
        self.address, self.variables = "up", {"FAULTS_ROOT": str(self.root)}

    def __enter__(self):
        self.root.mkdir()
        self._disk.mkdir()
        if may_mount():
            _mount_tmpfs(self._disk)
        (self._disk / "up").mkdir()
        self.mount()
        return self

    def __exit__(self, *_):
        self.unmount()
        if may_mount():
            subprocess.run(["umount", "--lazy", self._disk], check=True)

    @property
    def files(self):
        return self.root if self.is_mounted else self._disk / "up"

    def mount(self):
        if self.is_mounted:
            return
        if may_mount():
            subprocess.run(["mount", "--bind", self._disk / "up", self.root], check=True)
        else:
            shutil.rmtree(self.root)
            os.rename(self._disk / "up", self.root)
        self.is_mounted = True

    def unmount(self):
        """Leaves an empty folder. Where mounting is not allowed, the full one is moved away instead."""
        if not self.is_mounted:
            return
        if may_mount():
            subprocess.run(["umount", "--lazy", self.root], check=True)
        else:
            os.rename(self.root, self._disk / "up")
            self.root.mkdir()
        self.is_mounted = False

    def fill(self):
        """Use up the blocks, then the inodes."""
        assert may_mount(), "this would fill the machine's own disk"
        (ballast := self._disk / "ballast").mkdir()
        for content in (bytes(1 << 20), b""):
            try:
                for number in itertools.count():
                    (ballast / f"{len(content)}-{number}").write_bytes(content)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        shutil.rmtree(self._disk / "ballast")

    def write(self, path, content, modified=None):
        (self.files / path).parent.mkdir(exist_ok=True)
        (self.files / path).write_bytes(content)
        if modified:
            os.utime(self.files / path, (modified, modified))

    def rot(self, path, content):
        self.write(path, content, (self.files / path).stat().st_mtime)

    def copy_date(self, path, copy):
        shutil.copystat(self.files / path, copy)

    def date(self, path):
        return (self.files / path).stat().st_mtime

    def remove(self, path):
        (self.files / path).unlink()

    def everything(self):
        top = str(self.files)
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
        return {path[len(top) + 1 :]: Path(path).read_bytes() for path in paths}
