"""Learns how a database's rows and a folder's files belong together, for an application that it has never seen.

`survey` runs the steps. It takes a hundred rows from each table (`samples`), and a sample of the files that includes
those which may belong to these rows (`place`, `shapes`). A value that can tell a row's files from all others, such as a
file name, a hash or an id, is an *anchor*. `alignment` finds a row's values in the paths that hold its anchor, lines
those paths up, and proposes templates. `trials` tries each on the other sampled rows, and picks the best.

Rules are then taken one at a time, each from the files that are still unexplained. `learner` takes the files and the
folders that rows must have (with a `where` from `exemptions`), `links` those that content embeds, and `extras`
thumbnails and the like. Where a table is larger than its sample, `whole_tables` goes from the sampled files back to
their rows. What remains is a sidecar, or stray if a rule could have put it there, or else ignored (`leftovers`).
`drafting` writes it all down.

A rule must notice a loss, so it is refused if a sibling's file would satisfy a row, or another table fits better. It
must also stay right: where the data allows two readings it has a wildcard, and where it does not show that every row
needs a file it is `owns`. A file that the application writes meanwhile is one miss among many hits, which does no harm.
"""
