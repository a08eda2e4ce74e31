"""A PostgreSQL table whose rows are the points of an index, as with pgvector.

The table lies in the watched database, or in the one that `url_env` names. Either is read like any table of the site:
in read-only transactions, with row-level security as an error, and on a replica only once it has caught up.

A row is deleted under its lock, and only if it is still as it was saved. A table where a delete would reach further
than an undo can, through a trigger or a cascade, is refused.
"""
