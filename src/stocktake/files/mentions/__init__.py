"""The search of the whole database for the names of files, and for long keys.

A configuration is always incomplete: a draft, an HTML body or a new column may name a file too. So a file is called
stray, and a row unused, only after this search has found no mention of it.

`columns` lists and reads every place that can hold a name. `names` peels the encodings off that text, and
finds all candidates in it in one pass. Once a table's transaction is over, `namesakes` settles which file of that name
each hit means, and `ruled_values` sets aside the values by which rows name their own files. `search` puts these
together, and `run` adds what a check needs: one budget for all roots, and a memory of the last search.

Every doubt is settled in the file's favour: a false mention costs some disk space, and a missed one costs a file.

A table is read in one snapshot, or in ranges of its key, so an UPDATE cannot move a row past the search. A name that
moves from an unread table to one that has been read can be missed once. That is why making a plan, applying it and
purging it each search again.
"""
