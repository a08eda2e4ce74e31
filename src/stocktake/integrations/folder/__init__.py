"""A folder on a local or mounted disk.

A volume can drop out in the middle of a scan and leave an empty mount point. So whenever a file seems absent, the
root's device and inode are compared with those first seen, and a change is `Unreadable`.
"""
