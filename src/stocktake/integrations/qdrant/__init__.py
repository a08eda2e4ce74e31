"""A Qdrant collection, on a server or in a folder that qdrant-client's local mode wrote.

A server is read with `scroll`, in the order of ids and across all shard keys. Each page is what most replicas hold. A
folder is read straight from its SQLite files, so a scan writes nothing there and never holds its lock. Filters are
applied here and not by the server, so they need no payload index, which strict mode would demand.

A scroll is no snapshot: a point that is written meanwhile may or may not be seen, which the second look makes up for.
Qdrant cannot delete on condition that a point is unchanged, so the writer compares each page just before it deletes.
"""
