"""Holds rows against the points that index them: `ghost`, `unindexed` and `stale_index`.

One check reads one index, for all the mirrors that share it. A *look* (look.py) reads the points, then the rows, and
pairs them by key, one bucket at a time. If it finds anything wrong, a second look follows, and only what was wrong in
the same way both times is reported. A unit that was seen neither sound nor wrong twice is pending, and stays in its
issue if it is there.

Where the index is a table in the watched database, PostgreSQL does nearly all of the work (in_database.py): one join
names the keys that do not plainly agree, another compares the texts, and a look reads only those keys. Elsewhere text
has to travel, so each scan reads a share of it within `verify.budget`, and keeps only a fingerprint of
each chunk in memory (texts.py).

A point is a ghost only if no mirror that sees it wants it, so nothing is a ghost while one of them cannot be read. A
key that no row could have is no key: its point is reported, and never deleted.

No transaction spans a table and an index. The points are read first, because a row is written before its points and so
cannot be missed. An indexer that is merely slow is met by the second look, and by `changed` and `grace`.
"""
