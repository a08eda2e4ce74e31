"""Works out what a site is, before any of it is checked. Nothing here writes.

A registry comes from the configuration, from a framework or from a row of the site's catalog. `registries.py` merges
them into one tree, and `survey.py` takes the one look at the site's tables that a whole run goes by.
"""
