"""The settings in stocktake.toml and in the environment.

`load` reads the file into frozen objects, one for each `Section`. The first problem becomes a sentence that names
the option. An unknown option is an error, and so is one that would have no effect. What can only be judged against the
database, such as a column's name, is checked when a run is planned, before any row is read.

URLs and keys are secrets, so the file only names the variables that hold them, and no message repeats their values.
"""
