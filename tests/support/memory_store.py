"""A file store that lives in a dictionary. This module and one row in `FILE_STORES` are all that a new store takes."""

from collections import defaultdict
from contextlib import nullcontext
from hashlib import md5
from io import BytesIO

from stocktake.core.errors import Refused
from stocktake.integrations.file_store import Content, FileAbsent, FileFacts, FileStore, Inspector
from stocktake.integrations.file_writer import NAME_TAKEN, Deletion, FileWriter
from stocktake.integrations.kinds import Integration

ROW = Integration(f"{__name__}:MemoryStore", f"{__name__}:MemoryWriter")
ROOTS = defaultdict(dict)  # each root's files, as {path: content}


class MemoryStore(FileStore):
    scheme = "memory"

    def __init__(self, root, config):
        self.location, self.files = f"{root}/", ROOTS[root]

    def listing(self, may_skip):
        return iter([(path, str(len(content))) for path, content in self.files.items()])

    def inspector(self, expected):
        return Inspector(self._facts)

    def _facts(self, path):
        content = self.files.get(path)
        return (
            None if content is None else FileFacts(len(content), 0, 0, self.location + path, md5(content).hexdigest())
        )

    def open(self, path):
        if path not in self.files:
            raise FileAbsent(self.location + path)
        return nullcontext(Content(BytesIO(self.files[path]).readinto, self._facts(path)))

    def require_mounted(self, marker):
        if marker and marker not in self.files:
            raise FileAbsent(self.location + marker)


class MemoryWriter(FileWriter):
    def __init__(self, store):
        self.files = store.files

    def holds(self, path):
        return path in self.files

    def move(self, source, destination, folders=None):
        if source not in self.files or destination in self.files:
            raise Refused(NAME_TAKEN if source in self.files else "it is no longer there")
        self.files[destination] = self.files.pop(source)

    def write(self, path, content, meant_for=None):
        self.files[path] = content.readall()

    def delete(self, path, original=None):
        return Deletion(len(self.files.pop(path, b"")))
