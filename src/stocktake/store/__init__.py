"""Stocktake's own schema in PostgreSQL: connections to it, its migrations, and the site's tables that it may adopt.

`session` hands out transactions. Every function that writes takes the caller's transaction, so that a change, its
event and its jobs commit together. `migrate` works out a list of steps, which `--dry-run` prints and a real run
executes; a numbered migration is never edited once it is released. `adoption` only ever adds to a site's tables,
`trial` finds what they would refuse, and `shared_rows` writes to them.
`binding` ties the store to one watched database, and `retention` removes what is old.

Transactions are READ COMMITTED, and are ordered by advisory locks that end with the transaction. Nothing depends on
a session, so the store works through a transaction pooler. Two first scans may race to create the store; the second
waits for the lock `migrate`, and then finds nothing left to do.
"""
