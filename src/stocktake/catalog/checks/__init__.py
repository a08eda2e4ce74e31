"""Holds a catalog's stored counts, its birth records and its long lists against the rows. Nothing here writes."""
