"""Issues: their lifecycle, their units, and the status surface."""
