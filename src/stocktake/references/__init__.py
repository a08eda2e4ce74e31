"""How a row names a file."""
