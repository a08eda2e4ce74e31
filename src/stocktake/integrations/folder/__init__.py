"""A folder on a local or mounted disk."""
