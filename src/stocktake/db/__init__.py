"""Everything that talks to a site's PostgreSQL: connections, snapshots, and SQL that names, selects and matches rows.

`Reader` hands out read-only transactions over a `Pool`. `Inventory` describes tables and columns, `Rows` gives the SQL
for a registry's rows, and `Lookup` asks whether another table holds a value. Whole statements are in
`queries.sql`. Only `write.py` can change a site's tables, and detection may not import it.

What it guarantees:

- No session state is kept, so everything works through a pooler in transaction mode.
- A row that a policy hides is an error, never an absent row.
- No password and no value from a row appears in an error.
- Reading a table through `Snapshot.read` takes at most a twentieth of the server's lock table. It splits a table
  of very many partitions itself, and a caller that needs all rows in one query asks `fit_in_one_query` first.

The races that it meets:

- A table that is truncated or rewritten looks empty to an older snapshot. So a snapshot locks its tables before it
  reads. Where it cannot, it asks afterwards whether one was rewritten, and then fails.
- A row may move between partitions, so all parts of a table are read in one snapshot.
- A standby may cancel a query, which is then run again. A replica may show the past, so `replica.py` waits for it.
"""
