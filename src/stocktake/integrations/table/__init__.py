"""A PostgreSQL table whose rows are the points of an index."""
