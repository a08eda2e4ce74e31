"""What Stocktake knows about the frameworks that sites are built with.

A framework is one subclass of `base.Framework` and one row in `table.FRAMEWORKS`. It is used at two moments.

`init` asks each framework whether the database is one of its sites. If so, the framework returns a `Proposal`: the few
sections to write, and the tables, columns and files that `init` need not learn about.

Every run then asks each framework that has a section for its `Rules`: the tables to register, with their relations,
file rules and the references inside their content. They are read afresh, so they follow the site's migrations with no
edit to the file. `merge` lays them beneath the configuration, which always wins, and never registers a table twice.

A framework only reads. It may be read while a migration runs, so its rules say whether they still fit the list of
tables, and the survey starts again if they do not. If they cannot be read at all, the registries that depend on them
are unverifiable, because a relation that nobody checked must not resolve an issue.
"""
