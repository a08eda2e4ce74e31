"""`corrupt_file`: what files hold, against the checksums in their rows.

The checks of the roots hand over the rows whose file is there. `readings` holds each file against what the last scans
remembered of it, `order` chooses what this run's budget is spent on, and `verification` reads those files and reports.

A reading is tied to the file's size and times and to its rows' checksums. If any of them changes, the file counts as
unread again, and a unit that was corrupt stays in its issue until it has been read. A file that changes while it is
read gets no verdict. Nor does one whose row has another checksum at a second look, since an application may write the
file first and the row a moment later.
"""
