"""Works out what a site's registries are, before any of them is checked.

A registry comes from the configuration, from a row of the site's catalog, or from both, and `registries.py` merges the
two into one tree. `dimensions.py` groups a registry's rows, `own_rows.py` tells Stocktake's own rows from the site's,
and `source_tree.py` lists the source files that are searched for hard-coded data.

Nothing here writes. A catalog that cannot be read is unknown, never empty, so no registry disappears because of it. The
site may change its catalog during a scan; `detect/counts.py` therefore reads the stored counts again before it
judges them.
"""
