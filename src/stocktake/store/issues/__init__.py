"""Turns a scan's report into issues, and reads them back.

`record` commits a whole scan or none of it. For each finding, `lifecycle` keeps a row in `findings`, its list of units,
and one row in the issue table, which may be a site's own. Every change of an issue emits its event in the same
transaction. An issue resolves only when a scan has seen each of its units sound: `record` puts back the units on
which the scan has no verdict, and `repairs` adds a finding for a plan whose repair did not hold.

Scans may overlap. Each draws a number before it reads, and they record one at a time under the lock `issues`. What an
older scan says about a scope is dropped if a newer one has already recorded it. People take the same lock when they
archive, and their decision is refused if a scan has changed what they saw.

`lookup`, `surface`, `verdict`, `blind_spots` and `search` only read, and `history` gives timelines and trends. The
command line and the web share them.
"""
