"""The two ways to run the checks: `check` only reads, and `scan` also records what it finds in the store."""
