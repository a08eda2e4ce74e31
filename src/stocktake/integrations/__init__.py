"""The places that Stocktake holds a database against: file stores and indexes.

Each integration is one folder here and one row in `kinds.py`. Its `read.py` is all that a check may use, and its
`write.py` is what a plan uses. Nothing else in the program names an integration, and none is imported until a
configuration asks for it. `file_store.py` and `file_writer.py` say what a file store must do, and `index.py` and
`index_writer.py` say the same for an index.

A reader gives the whole truth or raises `Unreadable`. It never answers "absent" for a place that it could not see, so
an unmounted volume or a listing that was cut off cannot pass for lost files.

A writer never overwrites anything outside the quarantine, and never leaves content in neither place. It raises
`Refused` when one file cannot be handled and `Unreadable` when none can for now. Any call may be repeated after a
crash, and then finishes what was half done.

No lock covers both a database and a store, and the site goes on writing meanwhile. A folder lets a file be put in
place in one step that fails if the name is taken. A bucket does so only if it honours conditional requests, so its
writer also looks just before each request, which narrows the race to a moment where it does not.
"""
