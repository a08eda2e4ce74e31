"""All that only a site with a catalog needs. Without `[catalog]`, `[births]`, `[labels]` or `[hardcode]`, skip it.

Such a site lists its tables in a catalog table, with stored counts, and gives each new row a birth record in one
central table. This package holds the checks of both, what `init` learns about them, and the actions that repair them.
The checks read, like every other check. Only the actions write.

What it guarantees:

- A catalog that cannot be read is unknown, never empty, so no registry disappears because of it.
- `orphan_count` is the site's own figure. It is reported, and never compared for drift or written.
- The birth table is read about once for all registries together, whatever the planner would choose.

The races that it meets:

- The site changes a table and its stored count during a scan. A count that seems wrong is read again, together with
  its tables, in one snapshot.
- A row and its birth record are written or deleted in two steps. Each suspect gets a second look after a pause, at
  both tables in one snapshot.
- The site's triggers give Stocktake's own issues birth records. A stored count that lacks only those is right.
"""
