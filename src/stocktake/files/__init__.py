"""How a row names a file: by a rule, by a link in its content, or by a mere mention.

`rules` gives the paths that a registry's rows expect or own, from a column, a `template` or SQL. `links` and
`link_parser` find what content links to. `mentions` searches the whole database for files that neither explains.
`checksums` and `digests` recognise a file by its content, and `copies` says where else a path's content lies.

A value from a row is always literal: it is never a pattern, and it cannot lead outside its root unnoticed. Nothing here
writes to the site or decides what is a fault. Detection and cleanup both ask this package, so a plan cannot judge a
file by other rules than the check that reported it.

Rows and files are never read in one snapshot. Each answer is true of the moment at which it was read, and callers that
accuse or remove a file ask again.
"""
