"""The search of the whole database for the names of files that no rule refers to.

A configuration is always incomplete: a draft, an HTML body or a new column may name a file too. So a file is called
stray only after this search has found no mention of it.

`columns` lists and reads every column that can hold a name, and `definitions` the views, functions and defaults.
`spelling` peels the encodings off that text, and `names` finds all candidates in it in one pass. A name that stands in
a path may belong to a namesake in another folder, which `namesakes` settles against the file store once the transaction
is over. `search` puts these together, and `run` adds what a check needs: one budget for all roots, and a memory of the
last search.

Every doubt is settled in the file's favour: a false mention costs some disk space, and a missed one costs a file.

A table is read in one snapshot, or in the order of its key, so an UPDATE cannot move a row past the search. A name that
moves from an unread table to one that has been read can be missed once. That is why making a plan, applying it and
purging it each search again.
"""
