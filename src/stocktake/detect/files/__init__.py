"""Holds rows against the files that they stand for: `phantom`, `file_mismatch` and `stray_file`.

A *root* is a folder or a bucket prefix, with every rule that points at it (`roots.py`). Each root is looked at twice
(`root_check.py`).

1. The first look lists the root, then reads the rows, and pairs them off in bounded memory (`pairing.py`). Where a row
   has alternatives or wildcards, `choices.py` picks its file. What is left over is only suspect.
2. The second look confirms each suspect. A row is at fault if its file is still wrong and the row still stands
   (`absent.py`). A file is stray if no rule of any registry refers to it now (`stray.py`), it is older than `grace`,
   and nothing else keeps it (`files/keep.py`).
3. A scan remembers which row has which file, and so tells the strays that a row gave up from the unexplained ones
   (`abandoned.py`).
4. `owners.py` gives each stray to a registry, and `findings.py` adds up a registry's rules and roots.

No lock spans a table and a disk, so the order of the looks is what keeps a write from being taken for a fault. A file
is looked at before its row, so a confirmed fault held while the row stood. A row that changed in between, or a file
that is still growing, is *pending*: it is no finding, and it resolves nothing. A file can move from one table to
another between two snapshots, so where several rules share a root, they are asked twice.

Nothing is called missing, and nothing is remembered, in a root that may not be mounted. Nothing is called stray while a
rule that could refer to it cannot be read. Cleanup asks `stray.py` and `abandoned.py` again before it acts.
"""
