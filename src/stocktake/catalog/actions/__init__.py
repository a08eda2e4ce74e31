"""The repairs of a catalog and a birth table. `cleanup` runs them as it runs any other action."""
