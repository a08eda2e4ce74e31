"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all. It exits 1 if a target is missed."""

import importlib
import os
import platform
import sys

from benchmarks import measure

NAMES = (
    "start",
    "rows",
    "peers",
    "files",
    "evidence",
    "mentions",
    "content",
    "lifecycle",
    "links",
    "init",
    "mirror_text",
    "workers",
    "growth",
    "load",
    "limits",
    "sources",
    "buckets",
    "unused",
    "web",
)

names = sys.argv[1:] or NAMES
if unknown := set(names) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(NAMES)}.")
del sys.argv[1:]
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in names:
    importlib.import_module(f"benchmarks.{name}").main()
sys.exit(f"Missed: {'; '.join(measure.missed)}" if measure.missed else 0)
