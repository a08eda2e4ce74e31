"""`init`: looks at a database and its folders, and drafts a configuration.

`proposal` runs the steps, and each adds to one `Draft`: a site's catalog, births and tables to adopt
(`catalog.discovery`); what the frameworks propose; the file rules and links that `files` learns from the data; the
vector indexes (`indexes`); the relations that PostgreSQL does not enforce; and the tables that are only counted.
`reach` tries the result on the sampled files, and `update` compares it with a configuration that exists.

It only reads, in short read-only transactions on one connection, and every query has a limit on its rows or its time.
A table that is locked, closed or dropped meanwhile is named in the to-do list, and the rest goes on. A rule is switched
on only where the data bears it out. A guess from names alone is written commented out.
"""
