"""Takes points out of a mirror, and puts them back."""
