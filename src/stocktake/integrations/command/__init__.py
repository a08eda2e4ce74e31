"""Any other index, through a program of the site's that prints one JSON object for each point.

The program runs without a shell, in the configuration's folder, and without the variables that hold Stocktake's
secrets. Its output counts only if every line is an object and it exits with 0, so a failure never looks like an empty
index. What it prints is never quoted in a message. Such an index is only read.
"""
