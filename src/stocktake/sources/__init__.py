"""Read-only views of reality: tables, folders, buckets, indexes and source code."""
