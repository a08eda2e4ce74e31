"""What `init` learns about a catalog and a birth table."""
