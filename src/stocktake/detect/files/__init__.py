"""Model B: rows held against the files that they stand for."""
