"""A root of each kind, as the site's own application would use it."""

import os
import uuid

import pytest

from stocktake.integrations.kinds import FILE_STORES
from tests.support import memory_store as memory
from tests.support.s3 import new_bucket

KINDS = ["folder", "memory", "ceph", pytest.param("swift", marks=pytest.mark.slow)]
QUARANTINE = ".stocktake-quarantine/"


class Place:
    def in_place(self):
        return {path: content for path, content in self.everything().items() if not path.startswith(QUARANTINE)}

    def quarantined(self):
        """Each original path and its content, without the quarantine's own files."""
        kept = [(path, content) for path, content in self.everything().items() if path.startswith(QUARANTINE)]
        return sorted((path.split("/", 2)[2], content) for path, content in kept if path.count(QUARANTINE) == 1)


class FolderPlace(Place):
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.root = folder, str(folder)

    def put(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)

    def everything(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {os.path.relpath(path, self.folder): path.read_bytes() for path in files}


class BucketPlace(Place):
    def __init__(self, bucket):
        self.bucket, self.root = bucket, f"s3://{bucket.name}/up"

    def put(self, path, content):
        self.bucket.put(f"up/{path}", body=content)

    def everything(self):
        return {key.removeprefix("up/"): self.bucket.read(key) for key in self.bucket.keys()}  # noqa: SIM118


class MemoryPlace(Place):
    def __init__(self):
        self.root = f"memory://{uuid.uuid4().hex}"

    def put(self, path, content):
        memory.ROOTS[self.root][path] = content

    def everything(self):
        return dict(memory.ROOTS[self.root])


def new_place(request, kind, name="up"):
    if kind == "folder":
        return FolderPlace(request.getfixturevalue("tmp_path").resolve() / name)
    if kind == "memory":
        request.getfixturevalue("monkeypatch").setitem(FILE_STORES, "memory", memory.ROW)
        return MemoryPlace()
    return BucketPlace(new_bucket(request, kind))
