"""Finds the vector indexes of a site, and writes a mirror for each. `drafting.add_indexes` is the entry point.

It samples the points of each table with a vector column, and of each Qdrant collection (sources.py). Every field is
tried as a key of every table, with and without a prefix such as `documents/`. Small numbers are keys
of nearly every table, so a match needs more than rows that exist: the chunks' text in those rows, a foreign key, or a
name that points to the table (matching.py). Last, it asks whether the rows without a point have something in common,
such as their status (drafting.py).

A few ghosts or unindexed rows change nothing, since they are for `check` to find. What the data does not prove is
written commented out. Nothing is written to an index.
"""
