"""Works out what a site's registries are, before any of them is checked. Nothing here writes.

A registry comes from the configuration, from a row of the site's catalog, or from both, and `registries.py` merges the
two into one tree.
"""
